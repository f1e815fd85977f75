import contextlib
import sys
import threading
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING

import click

from auditor.cli._options import FILE, PATH, templates_option, warn
from auditor.signoff.text import printable

if TYPE_CHECKING:
    from auditor.record.bundle import Bundle
    from auditor.signoff.sign import Signed


@click.command("review", short_help="Decide on an audit's findings, and sign.")
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option("--decisions", "file", type=FILE, help="Take the decisions from this YAML file.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free port.")
@click.option("--no-browser", is_flag=True, help="Print the page's address, but do not open it.")
@templates_option
def command(
    folder: Path, file: Path | None, port: int, no_browser: bool, templates: Path | None
) -> None:
    """Open a page on this computer, to decide on each finding of BUNDLE and sign.

    Decisions are appended and change no measurement. They count once a trusted key has signed.
    On a signed BUNDLE, the page shows them read-only and takes the next signature.
    """
    from auditor.record.bundle import open_bundle
    from auditor.signoff.decisions import refuse_if_signed

    bundle = open_bundle(folder)
    bundle.require_whole()
    if file is None:
        _serve(bundle, templates, port, browser=not no_browser and sys.stdout.isatty())
    else:
        refuse_if_signed(bundle)
        _append(bundle, file)


def _append(bundle: "Bundle", file: Path) -> None:
    from auditor.policy.judgement import Judgement
    from auditor.policy.waivable import margin_sentence
    from auditor.record.decisions import FindingName, ReviewDecision
    from auditor.signoff.decisions import append_decisions, read_decisions, today
    from auditor.signoff.decisions_file import read_decisions_file
    from auditor.signoff.previous import changes_since
    from auditor.signoff.reviewed_verdict import reviewed_verdict

    for made in append_decisions(bundle, read_decisions_file(file, bundle)):
        if isinstance(made, FindingName):
            line = f"name: finding {made.finding}: {made if made.name else 'taken back'}"
        elif isinstance(made, ReviewDecision):
            until = f" until {made.until}" if made.until else ""
            subject = made.subject + (f", related to {made.question}" if made.question else "")
            line = f"{made.decision}{until}: {subject}, by {made.reviewer}: {made.reason}"
        click.echo(printable(line))
        if isinstance(made, ReviewDecision) and made.margin is not None:
            click.echo(f"  {margin_sentence(made, bundle.record.rules)}")
    judgement = Judgement(bundle.record)
    reviewed = reviewed_verdict(judgement, [*judgement.carried, *read_decisions(bundle)], today())
    warn(printable(f"The waiver of {d.subject} has already run out.") for d in reviewed.run_out)
    expected = [
        f"expected: the spec lets “{name}” rely on {', '.join(words)}, with no decision."
        for name, words in bundle.record.expected.items()
        if words
    ]
    for line in (*map(printable, expected + changes_since(bundle.record)), *reviewed.lines()):
        click.echo(line)
    click.echo(f"Verdict once a trusted key approves with `auditor sign`: {reviewed.verdict}")


def _serve(bundle: "Bundle", templates: Path | None, port: int, *, browser: bool) -> None:
    from auditor.signoff.review.flow import Review
    from auditor.signoff.review.server import ReviewServer

    review = Review(bundle, templates)

    def tell() -> None:
        for line in review.state().release.lines():
            click.echo(printable(line))

    def tell_of(signed: "Signed") -> None:
        warn(signed.warnings)
        click.echo(printable(f"Signed: {bundle.path / signed.claim.file}"))
        tell()

    with ReviewServer(review, port, on_signed=tell_of) as server:
        click.echo(server.url)
        if bundle.signed:
            tell()
        click.echo("Open that address in a browser. Press Ctrl-C here to stop.", err=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever(poll_interval=0.1)
        with server.one_at_a_time:  # Let a signature that is under way finish.
            pass
    if not bundle.signed:
        click.echo("Not signed yet. Your work is saved; run the same command to go on.")
    for table in {check.table.file: check.table for check in review.checks}.values():
        if table.file.exists() and not table.named_by_spec:
            click.echo(f"Give {table.file} to the engineer, for {table.spec_key} in the spec.")
