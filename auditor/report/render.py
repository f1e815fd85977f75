"""A bundle to report.html, report.pdf and record.pdf."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from markupsafe import escape

from auditor.policy.judgement import Judgement
from auditor.record.bundle import RECORD_PDF, REPORT_HTML, REPORT_PDF, Bundle
from auditor.record.copying import with_lf
from auditor.record.stand_ins import reveal
from auditor.record.writing import replace_file
from auditor.report import output_limits, pdf
from auditor.report.context import build_context
from auditor.report.environment import blaming, make_environment, unused_folder_warning
from auditor.report.evidence_map import load_frameworks
from auditor.report.signoff_block import SignOff

# Control characters, broken surrogates, and overrides that would reverse the text after them.
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_RIGHT_TO_LEFT = "\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
# Without a mark after it, a name in Arabic or Hebrew pulls the next number into itself.
_RIGHT_TO_LEFT_NAME = re.compile(f"[{_RIGHT_TO_LEFT}][^{_RIGHT_TO_LEFT}“”<A-Za-z]*”")


def write_reports(
    bundle: Bundle, out: Path, *, templates: Path | None = None, signoff: SignOff | None = None
) -> list[str]:
    """Write the three reports into `out` and return warnings. Bad input writes nothing."""
    files, warnings = render_reports(bundle, templates=templates, signoff=signoff)
    if cause := pdf.missing_library():
        old = any((out / name).exists() for name in (REPORT_PDF, RECORD_PDF))
        warnings.append(f"{'The PDFs are out of date' if old else 'No PDF was written'}: {cause}")
    out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        replace_file(out / name, content)
    return warnings


def render_reports(
    bundle: Bundle,
    *,
    templates: Path | None = None,
    signoff: SignOff | None = None,
    record_only: bool = False,
) -> tuple[dict[str, bytes], list[str]]:
    """Return the reports by name, without the PDFs if a library is missing, and warnings."""
    page = _renderer(bundle, templates, signoff)
    files = {} if record_only else {REPORT_HTML: with_lf(page(output_limits.HTML).encode())}
    warnings = unused_folder_warning(templates)
    if not pdf.missing_library():
        undrawable: set[str] = set()
        record = bundle.record_bytes, bundle.record.run.finished
        if not record_only:
            files[REPORT_PDF] = pdf.to_pdf(page(output_limits.PDF), undrawable=undrawable)
        files[RECORD_PDF] = pdf.to_pdf(
            page(output_limits.RECORD), undrawable=undrawable, record=record
        )
        warnings += pdf.font_warning(undrawable)
    return files, warnings


def render_html(
    bundle: Bundle,
    edition: output_limits.OutputLimits = output_limits.HTML,
    *,
    templates: Path | None = None,
    signoff: SignOff | None = None,
) -> str:
    """One edition as HTML, without the seconds that a PDF takes."""
    return _renderer(bundle, templates, signoff)(edition)


def _renderer(
    bundle: Bundle, templates: Path | None, signoff: SignOff | None
) -> Callable[[output_limits.OutputLimits], str]:
    environment = make_environment(templates)
    with blaming(templates):
        frameworks = load_frameworks(environment)
    judgement = (signoff and signoff.judgement) or Judgement(bundle.record)
    shown = signoff or SignOff(judgement.carried)

    def page(edition: output_limits.OutputLimits) -> str:
        context = build_context(bundle, judgement, edition, shown, frameworks)
        room = output_limits.ROOMS[0]
        if edition.paged and not pdf.missing_library():
            *roomier, tightest = output_limits.ROOMS
            room = next((room for room in roomier if fits(context, room, edition)), tightest)
        return filled(context | {"room": room, "only_page_one": False}, edition)

    def fits(
        context: dict[str, Any], room: output_limits.Room, edition: output_limits.OutputLimits
    ) -> bool:
        html = filled(context | {"room": room, "only_page_one": True}, edition)
        page_one, ends, _ = html.partition("</header>")
        return not ends or pdf.fits_one_page(page_one)

    def filled(context: dict[str, Any], edition: output_limits.OutputLimits) -> str:
        with blaming(templates):
            html = environment.get_template("report.html").render(context)
        if edition.annex:
            html = reveal(html, bundle.private_values, escape)
        html = _RIGHT_TO_LEFT_NAME.sub("\\g<0>\N{LEFT-TO-RIGHT MARK}", html)
        return _INVISIBLE.sub(lambda match: pdf.code_point(match[0]), html)

    return page
