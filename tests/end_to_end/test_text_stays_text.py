"""Names that look like markup, templates or formulas, from the user's files to every output."""

import csv
import json
import shutil
import threading
import urllib.request
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from auditor.record.bundle import open_bundle
from auditor.signoff.review.answers import find_checks
from auditor.signoff.review.flow import Review
from auditor.signoff.review.server import ReviewServer
from tests.end_to_end.project import GREEN, RED, colour_model, words_of

TRICKS = "<q onclick=x>{{7*7}}{%x%}[red]\"'&amp;%s"
CLASS, GROUP, COLUMN, PROBED, CAPTION = (
    f"={word}{TRICKS}" for word in ("class", "group", "column", "probed", "Wall ")
)
FILE = f"=private{TRICKS}"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.links = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        assert tag != "q"
        assert "onclick" not in given
        if tag == "a":
            self.links.append(given["href"])


def audit(project):
    rows = [["path", "label", COLUMN]]
    for number in range(48):
        label, colour = ((CLASS, RED), ("bee", GREEN))[number % 2]
        group = (GROUP, "day")[number // 24]
        name = f"{FILE}{number}.png"
        project.picture(name, GREEN if group == GROUP else colour)
        rows.append([name, label, group])
    shutil.copy(project.folder / f"{FILE}1.png", project.folder / f"{FILE}-copy.png")
    rows += [[f"{FILE}-missing.png", "bee", "day"], [f"{FILE}-copy.png", CLASS, "day"]]
    project.table("train.csv", [["path", "label"], rows[-3][:2], [f"{FILE}-gone.png", "bee"]])
    return project.run(
        model=colour_model([CLASS, "bee"]),
        data={"audit": project.table("a.csv", rows), "train": "train.csv", "attributes": [COLUMN]},
        probes={"light": {PROBED: "a photo by day", "night": "a photo at night"}},
        features={"light": ["sky"]},
        groups={"checked_labels": "checked.csv"},
        naming={"k": 2, "null_draws": 10},
        analyses=None,
    )


def review_pages(bundle):
    """Every page that links lead to from the first."""
    with ReviewServer(Review(open_bundle(bundle), None)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        pages, waiting = {}, {server.root}
        try:
            while waiting:
                path = waiting.pop()
                with opener.open(f"http://127.0.0.1:{server.port}{path}") as response:
                    is_page = response.headers.get_content_type() == "text/html"
                    pages[path] = response.read().decode() if is_page else ""
                links = {link.partition("#")[0] for link in Page(pages[path]).links}
                waiting |= {link for link in links if link.startswith(server.root)} - pages.keys()
        finally:
            server.shutdown()
    return pages


def test_names_stay_text_and_only_the_annex_names_an_image(project, stand_ins, real_pdfs):
    stand_ins[:] = [CAPTION]
    outcome = audit(project)
    assert outcome.record["model"]["classes"] == [CLASS, "bee"]
    assert CLASS in outcome.console
    assert COLUMN in outcome.console

    Page(outcome.read("report.html"))
    full, lasting = outcome.pdf("report.pdf"), outcome.pdf("record.pdf")
    for name in (CLASS, GROUP, COLUMN, CAPTION, FILE):
        assert name in outcome.words
        assert name.replace(" ", "") in full
    assert CLASS.replace(" ", "") in lasting
    for text in (lasting, *map(outcome.read, ("run.log", "audit.json", "audit.yaml"))):
        assert "private" not in text.replace(str(project.folder), "")
        assert "=Wall" not in text

    pages = review_pages(outcome.bundle)
    asked = " ".join(words_of(page) for path, page in pages.items() if "report" not in path)
    assert CLASS in asked
    assert PROBED in asked

    exports = {
        kind: project.command("export", outcome.bundle, "--format", kind).console
        for kind in ("junit", "sarif", "cyclonedx", "markdown")
    }
    assert not any("private" in text for text in exports.values())
    suite = ElementTree.fromstring(exports["junit"])
    assert CLASS in "".join(suite.itertext()) + "".join(e.get("message", "") for e in suite.iter())
    for kind in ("sarif", "cyclonedx"):
        assert "7*7" in json.dumps(json.loads(exports[kind])).replace("\\\\", "")
    rendered = MarkdownIt().enable("table").render(exports["markdown"])
    Page(rendered)
    assert CLASS in words_of(rendered).replace("\u200b", "")

    check = find_checks(open_bundle(outcome.bundle))[0]
    for picture in check.pictures:
        check.table.save(picture.name, check.column, PROBED)
    with (project.folder / "checked.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert f"'{PROBED}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert project.command("check", project.folder / "audit.yaml").code == 0


def test_control_characters_in_names_do_not_reach_the_console(project):
    name = "ant\x1b]0;\nVerdict: pass"
    data = project.grouped([(name, GREEN, name), ("bee", RED, "day")] * 12)
    for classes in ([name, "bee"], ["wasp", "bee"]):
        outcome = project.run(model=colour_model(classes), data=data)
        assert outcome.code in (1, 2)
        assert "ant" in outcome.console
        assert "\nVerdict: pass" not in outcome.console
        assert "\x1b" not in outcome.console
