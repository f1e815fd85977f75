import datetime
from pathlib import Path

import click

from auditor.cli._options import PATH, trust_option
from auditor.errors import VERDICT_EXIT_CODES


@click.command("gate", short_help="Exit with a bundle's verdict.")
@click.argument("bundle", type=PATH)
@click.option(
    "--model",
    "weights",
    metavar="WEIGHTS",
    type=click.Path(exists=True, path_type=Path),
    help="Demand that this file or folder holds the audited weights.",
)
@trust_option("Demand a signature from this public key or trust list. Needs --model.")
@click.option(
    "--as-of",
    metavar="DATE",
    type=click.DateTime(["%Y-%m-%d"]),
    help="Judge approvals and waivers as of this day, YYYY-MM-DD. Default: today in UTC.",
)
def command(
    bundle: Path, weights: Path | None, trust: tuple[Path, ...], as_of: datetime.datetime | None
) -> None:
    """Work out the verdict of BUNDLE again, and exit with it.

    Reviewers' decisions can open the gate only with --trust, under a trusted signature.
    A rejection, or a signed file that has changed, shuts it in any case.

    Exit codes: 0 pass, 1 fail, 2 bad input, 3 undecided, 4 verification failed.
    """
    from auditor.record.phrases import counted
    from auditor.signoff.gate import gate
    from auditor.signoff.trust import load_trust

    result = gate(
        bundle,
        trust=load_trust(trust) if trust else None,
        weights=weights,
        as_of=as_of.date() if as_of else None,
    )
    for line in (*result.reviewed.lines(), *result.notes):
        click.echo(line)
    scope = f" (as of {as_of.date()})" if as_of else ""
    if result.state is None:
        click.echo(f"Verdict: {result.verdict}{scope} (before any decision)")
    else:
        state = "waiting for an approval" if result.state == "waiting" else result.state
        waivers = result.reviewed.waivers if result.state == "approved" else {}
        waived = f", with {counted(len(waivers), 'rule')} waived" if waivers else ""
        click.echo(f"Measured verdict, before decisions: {result.measured}")
        click.echo(f"Outcome: {state}{waived}{scope}")
    raise click.exceptions.Exit(int(VERDICT_EXIT_CODES[result.verdict]))
