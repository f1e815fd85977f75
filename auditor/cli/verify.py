from pathlib import Path

import click

from auditor.cli._options import PATH, trust_option


@click.command("verify", short_help="Check a bundle's signatures and files.")
@click.argument("bundle", type=PATH)
@trust_option(required=True)
def command(bundle: Path, trust: tuple[Path, ...]) -> None:
    """Check that a trusted key signed exactly the files in BUNDLE.

    This exits 0 for a signed rejection too. `auditor gate` says whether to release.
    """
    from auditor.signoff.trust import load_trust
    from auditor.signoff.verify import describe_all, verify_bundle

    trusted = load_trust(trust)
    found = verify_bundle(bundle, trusted)
    for line in describe_all(found, trusted):
        click.echo(line)
    click.echo(f"Verified: all {len(found.files)} files are as they were signed.")
