from pathlib import Path

import click

from auditor.cli._options import PATH, ask_passphrase, key_option, warn


@click.command("erase", short_help="Remove a signed bundle's pictures for good.")
@click.argument("bundle", type=PATH)
@click.option("--reason", required=True, help="Why. It stays in the bundle, so name no one.")
@key_option
def command(bundle: Path, reason: str, key_file: Path) -> None:
    """Delete all pictures, captions and image names from BUNDLE, under a signed entry.

    The rest still verifies for whoever trusts this key.
    """
    from auditor.signoff.erase import erase_annex
    from auditor.signoff.keys import load_signing_key

    warn(erase_annex(bundle, load_signing_key(key_file, ask_passphrase), reason=reason))
    click.echo(f"Erased report.html, report.pdf and evidence/ from {bundle}.")
    click.echo("Copies, backups, the cache and a reviewer's tables of labels are not touched.")
