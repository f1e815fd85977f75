"""`auditor init`."""

import shlex
from pathlib import Path
from typing import get_args

import click

from auditor.errors import InputError
from auditor.spec.model import ModelSpec

_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.option(
    "--model",
    required=True,
    help="A weights file or folder, saved predictions, a published name or module:function.",
)
@click.option(
    "--data",
    required=True,
    type=_EXISTING,
    help="Class folders, a table, or a detector's COCO, YOLO or VOC data to audit on.",
)
@click.option("--train", type=_EXISTING, help="The training data, in the same form.")
@click.option("--name", help="The architecture of a checkpoint, such as resnet18.a1_in1k.")
@click.option(
    "--kind",
    type=click.Choice(get_args(ModelSpec.model_fields["kind"].annotation)),
    help="The kind of model, where the file or the name does not show it.",
)
@click.option("--classes", help="The classes in output order, with commas between them.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    help="For a detector: the score from which a box ships.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="audit.yaml",
    show_default=True,
)
def command(
    model: str,
    data: Path,
    train: Path | None,
    name: str | None,
    kind: str | None,
    classes: str | None,
    threshold: float | None,
    out: Path,
) -> None:
    """Write a first, commented spec from a model and its data, and try it."""
    from auditor.first_spec.drafting import write_first_spec

    if out.exists():
        raise InputError(f"{out} exists, and is left as it is. Choose another file with --out.")
    names = [part.strip() for part in classes.split(",")] if classes else None
    remarks = write_first_spec(
        out,
        model=model,
        data=data,
        train=train,
        name=name,
        kind=kind,
        classes=names,
        threshold=threshold,
    )
    click.echo(f"Wrote {out}.")
    for remark in remarks:
        click.echo(remark)
    click.echo(f"Next: auditor run {shlex.quote(str(out))} --out audit-bundle")
