"""`auditor report`: render a bundle's reports again."""

from pathlib import Path

import click

from auditor.cli._options import PATH, trust_option, warn
from auditor.errors import InputError


@click.command("report")
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option(
    "--templates",
    metavar="DIR",
    type=PATH,
    help="A folder whose files replace the built-in templates of the same name.",
)
@click.option(
    "--out",
    metavar="DIR",
    type=PATH,
    help="Write here, not into the bundle. A signed bundle needs this.",
)
@trust_option(
    "Check every signature against this public key or trust list, and show the outcome "
    "after decisions."
)
def command(
    folder: Path, templates: Path | None, out: Path | None, trust: tuple[Path, ...]
) -> None:
    """Render a bundle's reports again, from its record."""
    from auditor.policy.judgement import Judgement
    from auditor.record.bundle import RECORD_PDF, REPORT_HTML, REPORT_PDF, open_bundle
    from auditor.report.pdf import missing_library
    from auditor.report.render import write_reports
    from auditor.report.signoff_block import SignOff
    from auditor.signoff.decisions import read_decisions
    from auditor.signoff.outcome import signed_off
    from auditor.signoff.trust import load_trust
    from auditor.signoff.verify import verify_bundle

    if trust:
        keys = load_trust(trust)
        signatures = verify_bundle(folder, keys).signatures
        bundle = open_bundle(folder)
        signoff = signed_off(bundle, signatures, keys)
    else:
        bundle = open_bundle(folder)
        bundle.require_whole()
        judgement = Judgement(bundle.record)
        signoff = SignOff([*judgement.carried, *read_decisions(bundle)], judgement=judgement)
    out = out or folder
    _check_out(out, folder)
    warn(write_reports(bundle, out, templates=templates, signoff=signoff))
    for name in [REPORT_HTML] if missing_library() else [REPORT_HTML, REPORT_PDF, RECORD_PDF]:
        click.echo(out / name)


def _check_out(out: Path, own: Path) -> None:
    """Refuse a place where the files would break a signature or replace another audit's."""
    from auditor.record.bundle import RECORD, SIGNATURES

    target = out.resolve()
    for place in (target, *target.parents):
        if place.exists() and not place.is_dir():
            raise InputError(f"{place} is a file. Name a folder with --out.")
        if (place / RECORD).is_file() and any((place / SIGNATURES).glob("[!.]*")):
            raise InputError(
                f"{place} is signed, so its files must not change. "
                "Name a folder outside it with --out."
            )
    if (target / RECORD).is_file() and not target.samefile(own):
        raise InputError(f"{out} holds another audit. Name a new folder with --out.")
