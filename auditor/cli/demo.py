from pathlib import Path

import click

from auditor.cli._options import PATH, device_option


@click.command("demo", short_help="Audit a small built-in model with a planted shortcut.")
@click.option(
    "--out",
    metavar="DIR",
    default="auditor-demo",
    show_default=True,
    type=PATH,
    help="The bundle's folder.",
)
@click.option("--no-plant", is_flag=True, help="Audit its twin, whose pictures have no cat.")
@device_option
def command(out: Path, no_plant: bool, device: str) -> None:
    """Train a model to tell grass from gravel on pictures where a cat is pasted on all
    the grass, then audit it. Exits 0 whatever the verdict."""
    from auditor.cli._outcome import print_outcome
    from auditor.demo.run import run_demo

    bundle, inputs = run_demo(out, plant=not no_plant, device=device)
    print_outcome(bundle)
    click.echo(f"The demo's spec, weights and pictures: {inputs}")
