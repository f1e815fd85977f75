"""What the commands that use keys share."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from auditor.errors import InputError

PASSPHRASE = "AUDITOR_PASSPHRASE"
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

key_option = click.option(
    "--key",
    "key_file",
    required=True,
    type=FILE,
    help=f"Your private key, in PEM or PKCS#12. Its passphrase is asked for, or ${PASSPHRASE}.",
)
templates_option = click.option(
    "--templates",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Your own templates for the final reports.",
)


def ask_passphrase(*, new: bool = False) -> str:
    if given := os.environ.get(PASSPHRASE):
        return given
    other = ", or pass --no-passphrase" if new else ""
    missing = InputError(f"No passphrase was given. Type one, or set {PASSPHRASE}{other}.")
    if not sys.stdin.isatty():
        if line := sys.stdin.readline().rstrip("\r\n"):
            return line
        raise missing
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=new, err=True))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
