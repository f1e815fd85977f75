from pathlib import Path

import click

from auditor.cli._options import PATH, ask_passphrase


@click.command("keygen", short_help="Make a key for signing.")
@click.option("--name", required=True, help="The name of the person who will sign.")
@click.option(
    "--out",
    "prefix",
    required=True,
    metavar="PREFIX",
    type=PATH,
    help="Where to write PREFIX.key and PREFIX.pub.",
)
@click.option("--no-passphrase", is_flag=True, help="Leave the private key unencrypted.")
def command(name: str, prefix: Path, no_passphrase: bool) -> None:
    """Write a private key to keep, and a public key to give to those who verify.

    The passphrase is asked for, or read from $AUDITOR_PASSPHRASE.
    """
    from auditor.signoff import keys

    keys.new_key_files(prefix)
    passphrase = None if no_passphrase else ask_passphrase(new=True)
    private, public = keys.generate_key(name, prefix, passphrase)
    key = keys.parse_public_key(keys.read_key_text(public), str(public)).key
    click.echo(f"Keep this to yourself: {private}")
    click.echo(f"Give this to those who verify: {public}")
    click.echo(f"Fingerprint: {keys.fingerprint(key)}")
