from pathlib import Path

import click

from auditor.errors import VERDICT_EXIT_CODES


@click.command("run", short_help="Audit a model and write its bundle.")
@click.argument("spec_file", metavar="SPEC", type=click.Path(path_type=Path))
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=click.Path(path_type=Path),
    help="The bundle's folder. An earlier run there is replaced, unless someone has reviewed it.",
)
@click.option("--no-gate", is_flag=True, help="Exit 0 whatever the verdict.")
def command(spec_file: Path, out: Path, no_gate: bool) -> None:
    """Audit the model that SPEC names, write the bundle, and exit with the verdict."""
    from auditor.data.early_checks import check_without_model
    from auditor.record.writing import check_destination
    from auditor.spec.loading import load_spec

    # Before torch, so that a typing error or an oversized file shows at once.
    spec = load_spec(spec_file)
    check_destination(out)
    check_without_model(spec)

    from auditor.cli._outcome import print_outcome
    from auditor.engine import run_audit

    bundle = run_audit(spec, out)
    print_outcome(bundle)
    raise click.exceptions.Exit(0 if no_gate else int(VERDICT_EXIT_CODES[bundle.verdict]))
