"""Options that several commands share."""

import click

from auditor.runtime.device import check_device_name

device_option = click.option(
    "--device",
    metavar="NAME",
    default="auto",
    show_default=True,
    callback=lambda _context, _option, name: check_device_name(name),
    help="Where models run: cpu, cuda, cuda:N or mps. auto takes a GPU if there is one.",
)
