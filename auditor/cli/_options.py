"""The options and prompts that several commands share."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from auditor.errors import InputError
from auditor.runtime.device import check_device_name

PASSPHRASE = "AUDITOR_PASSPHRASE"
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
PATH = click.Path(path_type=Path)

device_option = click.option(
    "--device",
    metavar="NAME",
    default="auto",
    show_default=True,
    callback=lambda _context, _option, name: check_device_name(name),
    help="Where models run: cpu, cuda, cuda:N or mps. auto takes a GPU if there is one.",
)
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


def trust_option(
    purpose: str = "A public key, or a trust list of keys with roles and dates.", **more: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    text = f"{purpose} May be repeated."
    return click.option("--trust", metavar="KEY", multiple=True, type=FILE, help=text, **more)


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
