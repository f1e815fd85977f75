import math
from pathlib import Path
from typing import TYPE_CHECKING

import click

from auditor.cli._options import PATH, warn

if TYPE_CHECKING:
    from auditor.analyses.foresight.forecast import Forecast
    from auditor.record.tables import TableReading

_MOST_COLUMNS = 50


@click.command("check", short_help="Validate a spec, and estimate the time and images needed.")
@click.argument("spec_file", metavar="SPEC", type=PATH)
def command(spec_file: Path) -> None:
    """Check SPEC, its policy, its model and its data, without auditing.

    It also says which rules these images are too few to settle. That never changes the exit code.
    """
    from auditor.spec.loading import load_spec
    from auditor.tasks.early_checks import check_without_model

    spec = load_spec(spec_file)
    check_without_model(spec)

    from auditor.analyses.foresight.forecast import forecast
    from auditor.analyses.inputs import read_inputs
    from auditor.planning import estimate_seconds
    from auditor.tasks.interface import task_of

    inputs = read_inputs(spec, trial=True)
    seconds = estimate_seconds(spec, inputs)
    minutes = math.ceil(sum(seconds.values()) / 60)
    info, data = inputs.model.info, inputs.data.summary
    click.echo(f"Model: {info.kind}, {len(info.classes)} {task_of(info).classes_in_words}")
    if info.task == "detection":
        levels = sorted({*info.thresholds.values()})
        reach = " to ".join(f"{level:g}" for level in dict.fromkeys((levels[0], levels[-1])))
        click.echo(f"  Boxes ship from a score of {reach}, and find an object at IoU {data.iou:g}")
    click.echo(
        f"Audit images: {data.n} ({data.skipped} skipped, {data.overlapping} in training too)"
    )
    if data.train_n is not None:
        click.echo(f"Training images: {data.train_n} ({data.train_skipped} skipped)")
    for table in inputs.data.tables:
        click.echo("\n".join(_described(table)))
    click.echo(f"Policy: {len(spec.policy.rules)} rules")
    click.echo("\n".join(_foreseen(forecast(spec, inputs))))
    click.echo(
        f"A first run with the default instruments takes about {minutes} min after downloads."
    )
    for name, time in seconds.items():
        click.echo(f"  {name}: {f'about {time / 60:,.0f} min' if time >= 60 else 'under 1 min'}")
    warn(inputs.data.warnings)
    click.echo(f"{spec_file} is valid.")


def _foreseen(found: "Forecast") -> list[str]:
    lines = [f"  Enough images for: {', '.join(found.enough)}"] if found.enough else []
    lines += [f"  These images cannot settle {rule}. {step}" for rule, step in found.open.items()]
    if lines:
        lines.append(f"  {found.assumption}")
    return lines + [f"  Not foreseen for {rule}: {why}" for rule, why in found.unknown.items()]


def _described(table: "TableReading") -> list[str]:
    from auditor.spec.text import listed, quoted

    lines = [
        f"Table {quoted(table.name)} ({table.purpose}): {table.rows_used:,} of {table.rows:,} rows "
        f"used, for {table.images:,} images"
    ]
    lines += [f"  {role}: {listed(names, _MOST_COLUMNS)}" for role, names in table.by_role.items()]
    coded = [column for column in table.columns if column.codes]
    for column in coded[:_MOST_COLUMNS]:
        codes = [
            f"{quoted(code.text) if code.text else 'empty'} = {code.meaning} ({code.rows:,})"
            for code in column.codes
        ]
        more = f", and {column.more_codes:,} more" if column.more_codes else ""
        lines.append(f"  Codes of {quoted(column.name)}: {', '.join(codes)}{more}")
    if rest := coded[_MOST_COLUMNS:]:
        lines.append(f"  The audit's record has the codes of {len(rest):,} more columns.")
    return lines
