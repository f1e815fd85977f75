import html
import re

import pytest

from auditor.report import output_limits
from auditor.report.render import render_html
from tests.bundles import make_bundle


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return make_bundle(tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="session")
def read():
    """The words that a reader sees, in the whole report or in the part with an id."""

    def words(bundle, part=None, edition=output_limits.HTML, **options):
        page = render_html(bundle, edition, **options).partition("<body>")[2]
        if part:
            opening = re.search(rf'<(\w+) [^>]*?id="{part}"[^>]*>', page)
            end = '<div class="rule"|</section>' if opening[1] == "div" else f"</{opening[1]}>"
            page = re.split(end, page[opening.end() :])[0]
        page = re.sub(r"<svg.*?</svg>|</?(?:b|a|i)\b[^>]*>", "", page, flags=re.S)
        return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())

    return words


@pytest.fixture
def one_line_report(tmp_path):
    """Templates whose PDFs take no time."""
    folder = tmp_path / "templates"
    folder.mkdir()
    (folder / "report.html").write_text("<p>{{ record.system.name }}</p>", encoding="utf-8")
    return folder
