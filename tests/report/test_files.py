"""The three files, as a browser, a PDF reader and a validator see them."""

import json
import os
import re
import shutil
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from pypdf import PdfReader

from auditor.record.decisions import ReviewDecision
from auditor.report.on_screen import on_screen
from auditor.report.pdf import missing_library
from auditor.report.render import render_html, write_reports
from auditor.report.signoff_block import Signer, SignOff
from tests import factories, needs, pdfs
from tests.analyses.test_data_quality import examined, images
from tests.browsers import chromium, misfits
from tests.bundles import make_bundle
from tests.needs import tool
from tests.report.test_instructions import row

HOSTILE = "=1<img src=x onerror=alert(1)></style>{{ 7*7 }}\"'&amp;"
CLASSES = ["猫", HOSTILE]


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """A signed-off report with awkward text in every place where users can put some."""
    folder = tmp_path_factory.mktemp("awkward")
    groups = {"야간": (200, 0.9), "ليل": (90, 0.9), HOSTILE: (100, 0.8)}
    bundle = make_bundle(
        folder,
        class_names=CLASSES,
        system={"name": HOSTILE, "purpose": "\N{ROCKET} \u202eback\x00 " + "long" * 60},
        attributes=[factories.make_attribute(HOSTILE, groups, names=CLASSES, source="corrected")],
        findings=[factories.make_finding(HOSTILE, "猫", id=HOSTILE)],
        caption=f"A secret caption {HOSTILE}",
        image_name="secret" + HOSTILE,
    )
    time = factories.STARTED
    decision = ReviewDecision(
        finding=HOSTILE, decision="legitimate", reason=HOSTILE, reviewer=HOSTILE, time=time
    )
    signoff = SignOff([decision], [Signer(HOSTILE, HOSTILE, "approve", time)])
    needs.every_script()
    with pdfs.real():
        warnings = write_reports(bundle, folder, signoff=signoff)
    assert [w for w in warnings if "U+1F680" not in w] == []
    return folder


def pages(file):
    return [page.extract_text() for page in PdfReader(file).pages]


def test_the_pdf_opens_with_the_verdict_and_has_true_contents(rendered):
    text = pages(rendered / "report.pdf")
    assert "Undecided" in text[0]
    assert "Next:" in text[0]
    assert all(f"Page {n} of {len(text)}" in page for n, page in enumerate(text, 1))
    for title in ("Findings", "Method", "Sign-off"):
        number = int(re.search(rf"{title}\s*\.{{5,}}\s*(\d+)", "".join(text))[1])
        assert re.search(rf"\d\s*(Appendix: )?{title}\n", text[number - 1])


@pytest.mark.parametrize("name", ["report.pdf", "record.pdf"])
def test_names_stay_text_in_the_pdfs(rendered, name):
    text = re.sub(r"\s", "", "".join(pages(rendered / name)))
    for words in ("猫", "야간", HOSTILE.replace(" ", ""), "[U+1F680][U+202E]back[U+0000]"):
        assert words in text


def test_the_record_pdf_embeds_the_record_and_nothing_of_the_annex(rendered):
    reader = PdfReader(rendered / "record.pdf")
    assert dict(reader.attachments) == {"audit.json": [(rendered / "audit.json").read_bytes()]}
    assert not any(page.images for page in reader.pages)
    assert "secret" not in "".join(pages(rendered / "record.pdf"))
    assert "secret" in "".join(pages(rendered / "report.pdf"))


def test_verapdf_accepts_the_record_as_pdf_a(rendered, monkeypatch):
    monkeypatch.setenv("JAVA_OPTS", "-XX:TieredStopAtLevel=1")  # Faster for one short run.
    command = [tool("verapdf"), "--format", "text", "--flavour", "3b", rendered / "record.pdf"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("PASS")


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.mark.parametrize("width", [360, 1366])
def test_the_html_works_alone_offline_and_by_keyboard(rendered, browser, tmp_path, width):
    shutil.copy(rendered / "report.html", tmp_path)
    address, events = (tmp_path / "report.html").as_uri(), []
    with browser.new_page(viewport={"width": width, "height": 800}, offline=True) as page:
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(address)
        assert [event for event in events if not event.startswith("data:")] == [address]
        assert page.inner_text("h1") == HOSTILE
        assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.evaluate("[...document.images].every(i => i.naturalWidth && i.alt)")
        assert not page.locator("script, [onerror], svg:not([aria-label], [aria-hidden])").count()
        lead_somewhere = "[...document.links].every(a => document.getElementById(a.hash.slice(1)))"
        assert page.evaluate(lead_somewhere)
        assert sum(map(page.locator(".verdict").bounding_box().get, ("y", "height"))) < 800
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_url(f"{address}#rules")
        page.locator("summary").first.press("Enter")
        assert page.locator("details[open] img").first.is_visible()


def test_every_picture_enlarges_without_a_script(rendered, browser):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto((rendered / "report.html").as_uri())
        assert page.locator(".enlarge img").count() == page.locator("img").count() > 0
        shown, opener = page.locator(":popover-open"), page.locator(".side .enlarge > input").first
        opener.click()
        assert shown.locator("img").bounding_box()["width"] == page.viewport_size["width"]
        assert HOSTILE in shown.get_attribute("data-caption")
        assert "a picture of" in shown.evaluate("e => getComputedStyle(e, '::after').content")
        page.keyboard.press("Escape")
        assert not shown.count()
        opener.press("Enter")
        shown.get_by_role("button", name="Close").click()
        assert not shown.count()


def test_nothing_overlaps_or_scrolls_sideways_on_a_phone(rendered, browser):
    with browser.new_page() as page:
        page.goto((rendered / "report.html").as_uri())
        assert misfits(page) == []


def test_a_wide_table_names_each_cell_for_a_phone():
    head = (
        '<table class="brief"><thead><tr><th>Group</th><th>Recall<br>of "&lt;a"</th></tr></thead>'
    )
    shown = on_screen(f"{head}<tr><th>night</th><td>90%</td></tr></table>")
    assert '<td data-column="Recall of &#34;&lt;a&#34;">90%</td>' in shown


def test_robustness_keeps_its_summary_and_links_to_the_rest(browser, tmp_path):
    audit, train = (
        images(split, labels, ["site"], site=site)
        for split, labels, site in (
            ("audit", np.arange(400) % 2, np.arange(400) % 3),
            ("train", np.arange(400) % 2, np.arange(400) % 2),
        )
    )
    quality, _ = examined(audit, train)
    bundle = make_bundle(tmp_path, robustness=[row("cat", 0.1, 0.5)], data_quality=quality)
    with browser.new_page() as page:
        page.set_content(render_html(bundle))
        summary = page.locator("main > [id='analyses/robustness']")
        assert "gets clearly worse" in summary.inner_text()
        assert not summary.locator(".curve, .falls").count()
        target = summary.get_by_role("link", name="Robustness in detail").get_attribute("href")
        assert page.locator(f"#appendices [id='{target[1:]}'] :is(.curve, .falls)").count() == 2
        assert page.locator("[id='analyses/data_quality'] table").count() > 1
        assert misfits(page) == []


def run_report(folder, templates, prelude="", **environment):
    code = f"{prelude}\nfrom auditor.cli import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, "report", folder, "--templates", templates],
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_a_missing_font_gives_one_warning_in_any_locale(tmp_path, one_line_report):
    needs.pango()
    latin = needs.font("Noto Sans")
    fonts = tmp_path / "fonts"
    fonts.mkdir()
    shutil.copy(latin, fonts)
    settings = fonts / "fonts.conf"
    settings.write_text(
        f"<fontconfig><dir>{fonts}</dir><cachedir>{fonts}</cachedir></fontconfig>", encoding="utf-8"
    )
    folder = make_bundle(tmp_path / "b", system={"name": "Pets 猫 야간"}).path
    done = run_report(
        folder, one_line_report, FONTCONFIG_FILE=str(settings), LC_ALL="C", PYTHONUTF8="0"
    )
    assert done.returncode == 0
    assert len(done.stderr.splitlines()) == 1
    assert "apt-get install fonts-noto-cjk" in done.stderr
    assert "Pets 猫 야간" in (folder / "report.html").read_text(encoding="utf-8")
    assert "Pets [U+732B]" in pages(folder / "record.pdf")[0]


@pytest.mark.parametrize(
    ("system", "advice"), [("darwin", "DYLD_FALLBACK_LIBRARY_PATH"), ("win32", "ucrt-x86_64-pango")]
)
def test_the_advice_on_pango_fits_the_system(monkeypatch, system, advice):
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, "weasyprint", raising=False)
        patch.setattr(sys, "meta_path", [Mock(find_spec=Mock(side_effect=OSError))])
        patch.setattr(sys, "platform", system)
        message = missing_library()
    assert advice in message


def test_without_pango_the_html_is_written_and_the_fix_is_named(tmp_path, one_line_report):
    no_libraries = (
        "import cffi\n"
        "def refuse(self, name, *flags): raise OSError(f'cannot load library {name}')\n"
        "cffi.FFI.dlopen = refuse"
    )
    folder = make_bundle(tmp_path / "b").path
    done = run_report(folder, one_line_report, no_libraries)
    assert (done.returncode, done.stdout) == (0, f"{folder / 'report.html'}\n")
    assert re.fullmatch(r"Warning: No PDF was written: .* install .*pango.*\n", done.stderr)
    assert not list(folder.glob("*.pdf"))
    assert json.loads((folder / "audit.json").read_bytes())["system"]["name"] in (
        folder / "report.html"
    ).read_text(encoding="utf-8")
