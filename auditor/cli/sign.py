from pathlib import Path
from typing import Literal

import click

from auditor.cli._options import FILE, PATH, ask_passphrase, key_option, templates_option, warn


@click.command("sign", short_help="Approve or reject an audit.")
@click.argument("bundle", type=PATH)
@key_option
@click.option("--role", required=True, help="The role in which you sign, such as compliance.")
@click.option("--decision", required=True, type=click.Choice(["approve", "reject"]))
@click.option(
    "--reason",
    metavar="TEXT",
    default="",
    help="Why, in up to 300 characters. It is signed with your decision, and kept for good.",
)
@click.option("--certificate", type=FILE, help="Your company's certificate for the key.")
@click.option("--timestamp-url", metavar="URL", help="An RFC 3161 service to time-stamp the PDF.")
@templates_option
def command(
    bundle: Path,
    key_file: Path,
    role: str,
    decision: Literal["approve", "reject"],
    reason: str,
    certificate: Path | None,
    timestamp_url: str | None,
    templates: Path | None,
) -> None:
    """Sign BUNDLE, with the decisions that it holds.

    The first signature renders the final reports and freezes the bundle, so review it first.
    """
    from auditor.policy.waivable import margin_sentence
    from auditor.report.states import word
    from auditor.signoff.keys import load_signing_key
    from auditor.signoff.sign import sign_bundle
    from auditor.signoff.text import printable

    signed = sign_bundle(
        bundle,
        load_signing_key(key_file, ask_passphrase, certificate),
        role=role,
        decision=decision,
        reason=reason,
        templates=templates,
        timestamp_url=timestamp_url,
    )
    warn(signed.warnings)
    for made in signed.decisions:
        click.echo(printable(f"{made.decision}: {made.subject}, by {made.reviewer}: {made.reason}"))
        if covers := margin_sentence(made, signed.reviewed.rules):
            click.echo(f"  {covers}")
    if decision == "approve" and (verdict := signed.reviewed.verdict) != "pass":
        warn([f"With these decisions the verdict is {verdict}, so the gate stays shut."])
    claim = signed.claim
    click.echo(printable(f"{claim.name} {word(decision)} as {claim.role}: {bundle / claim.file}"))
