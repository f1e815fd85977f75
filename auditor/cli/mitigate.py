import math
import shlex
from pathlib import Path
from typing import Any, Literal

import click

from auditor.cli._options import PATH, device_option
from auditor.errors import ExitCode, InputError


@click.command("mitigate", short_help="Retrain a model against what its audit found.")
@click.argument("spec_file", metavar="SPEC", type=PATH)
@click.option(
    "--bundle",
    "bundle_folder",
    metavar="BUNDLE",
    required=True,
    type=PATH,
    help="The audit that names the concepts.",
)
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=PATH,
    help="A new folder, or that of an interrupted run, which then goes on.",
)
@click.option(
    "--from",
    "source",
    type=click.Choice(["findings", "keywords"]),
    default="findings",
    show_default=True,
    help="Train against the audit's findings, or each class's flagged keywords.",
)
@click.option(
    "--layers",
    type=click.Choice(["last", "all"]),
    default="last",
    show_default=True,
    help="Retrain the last layer, which takes minutes on a CPU, or fine-tune the whole network.",
)
@click.option("--epochs", type=click.IntRange(min=1), help="With --layers all.  [default: 5]")
@click.option("--batch-size", type=click.IntRange(min=2), help="With --layers all.  [default: 32]")
@click.option(
    "--learning-rate",
    type=click.FloatRange(0, 1, min_open=True),
    help="With --layers all.  [default: 0.0001]",
)
@device_option
def command(
    spec_file: Path,
    bundle_folder: Path,
    out: Path,
    source: Literal["findings", "keywords"],
    layers: str,
    device: str,
    **settings: Any,
) -> None:
    """Retrain the model that SPEC names on its data.train, with GroupDRO.

    Writes the new weights, a spec that audits them, the groups and a
    before-and-after table. The old weights are left as they are. Exits 1 if
    the new ones are no better on the audit images.
    """
    from auditor.mitigation.destination import COMPARISON, check_destination
    from auditor.mitigation.recipe import fine_tuning_recipe, require_retrainable
    from auditor.record.bundle import open_bundle
    from auditor.signoff.text import printable
    from auditor.spec.loading import load_spec

    given = [name for name, value in settings.items() if value is not None]
    if given and layers == "last":
        flag = given[0].replace("_", "-")
        raise InputError(f"--{flag} is for fine-tuning. Add `--layers all`, or remove it.")
    if math.isnan(settings["learning_rate"] or 0):
        raise InputError("--learning-rate takes a number, such as 0.0001.")
    spec, bundle = load_spec(spec_file), open_bundle(bundle_folder)
    require_retrainable(bundle)
    check_destination(out)

    from auditor.mitigation.run import mitigate
    from auditor.runtime.device import choose_device

    recipe = fine_tuning_recipe(spec, **settings) if layers == "all" else None
    done = mitigate(spec, bundle, out, source=source, recipe=recipe, device=choose_device(device))
    lines = [f"Trained against {concept}" for concept in done.concepts]
    lines += ["", f"{'Before':>7} {'After':>7}  On the audit images"]
    lines += [
        f"{_percent(line.before):>7} {_percent(line.after):>7}  {line.measure.replace('_', ' ')}"
        + (f" by {line.attribute} ({line.source})" if line.attribute else "")
        for line in done.comparison
        if not line.class_name
    ]
    again = ["auditor", "run", str(done.spec), "--out", str(out / "bundle")]
    lines += [
        "",
        *(f"Note: {note}" for note in done.notes),
        f"Each class and group: {out / COMPARISON}",
        done.outcome,
    ]
    for line in lines:
        click.echo(printable(line))
    if not done.is_better:
        raise click.exceptions.Exit(int(ExitCode.FAIL))
    click.echo(printable(f"These figures are not a verdict. For one: {shlex.join(again)}"))


def _percent(value: float | None) -> str:
    return "too few" if value is None else f"{value:.1%}"
