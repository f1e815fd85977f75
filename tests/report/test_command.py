import pytest
from click.testing import CliRunner

from auditor.cli import main
from auditor.record.decisions import ReviewDecision
from auditor.report import pdf
from tests.bundles import make_bundle
from tests.factories import STARTED


def report(*arguments):
    return CliRunner().invoke(main, ["report", *map(str, arguments)])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def folder(tmp_path):
    return make_bundle(tmp_path / "bundle").path


@pytest.fixture
def signed(folder):
    (folder / "signatures").mkdir()
    (folder / "signatures" / "1.dsse.json").write_bytes(b'{"name": "Claimed Signer"}')
    return folder


def test_it_writes_three_files_and_lists_them(folder, one_line_report, real_pdfs):
    result = report(folder, "--templates", one_line_report)
    names = ["report.html", "report.pdf", "record.pdf"]
    assert result.stdout.splitlines() == [str(folder / name) for name in names]
    assert (folder / "report.html").read_bytes() == b"<p>Listing photo sorter</p>"
    assert (folder / "record.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("inside", [None, ".", "signatures/copy", "../bundle"])
def test_a_signed_bundle_is_never_changed(signed, inside):
    before = contents(signed)
    result = report(signed, *(["--out", signed / inside] if inside else []))
    assert result.exit_code == 2
    assert "--out" in result.stderr
    assert contents(signed) == before


def test_a_copy_shows_decisions_and_claims_no_signature(signed, tmp_path, monkeypatch):
    monkeypatch.setattr(pdf, "to_pdf", lambda html, **_: html.encode())
    decision = ReviewDecision(
        finding="cat-grass", decision="bias", reason="Not the cat.", reviewer="R", time=STARTED
    )
    (signed / "decisions.json").write_text(f"[{decision.model_dump_json()}]", encoding="utf-8")
    assert report(signed, "--out", tmp_path / "new" / "copy").exit_code == 0
    for content in contents(tmp_path / "new").values():
        assert b"Draft copy: signatures not checked" in content
        assert b"Not the cat." in content
        assert b"Claimed Signer" not in content


def test_another_audit_is_not_overwritten(folder, bundle):
    assert "another audit" in report(bundle.path, "--out", folder).stderr


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (b"{% if %}", "report.html, line 2"),
        (b"{{ record.nothing }}", "report.html, line 2"),
        (b"{{ 1 / 0 }}", "report.html, line 2"),
        (b"{% include '../audit.json' %}", "no template"),
        (b"{{ record.__class__.__mro__ }}", "unsafe"),
        (b"{{ record.parse_file('audit.json') }}", "unsafe"),
        (b"{{ record.rules.clear() }}", "unsafe"),
        (b"caf\xe9", "UTF-8"),
        (b'<img src="logo.png">', "data: URL"),
    ],
)
@pytest.mark.usefixtures("real_pdfs")
def test_a_broken_template_is_bad_input_and_writes_nothing(folder, tmp_path, template, cause):
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "report.html").write_bytes(b"<p>\n" + template)
    before = contents(folder)
    result = report(folder, "--templates", tmp_path / "own")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert contents(folder) == before


def test_one_section_can_be_extended_and_is_escaped(tmp_path, read):
    bundle = make_bundle(tmp_path / "bundle", system={"name": "<b>x</b>"})
    (tmp_path / "own" / "sections").mkdir(parents=True)
    text = "{% include 'builtin/sections/limits.html' %}Ask about {{ record.system.name }}."
    (tmp_path / "own" / "sections" / "limits.html").write_text(text, encoding="utf-8")
    limits = read(bundle, "limits", templates=tmp_path / "own")
    assert "helper models have biases" in limits
    assert limits.endswith("Ask about <b>x</b>.")


def test_templates_that_replace_nothing_give_a_warning(folder, tmp_path):
    assert report(folder, "--templates", tmp_path / "absent").exit_code == 2
    assert "the report is unchanged" in report(folder, "--templates", tmp_path).stderr
