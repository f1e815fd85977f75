from pathlib import Path

import click

from auditor.cli._options import PATH, device_option, trust_option, warn
from auditor.errors import VERDICT_EXIT_CODES


@click.command("run", short_help="Audit a model and write its bundle.")
@click.argument("spec_file", metavar="SPEC", type=PATH)
@click.option(
    "--out",
    metavar="DIR",
    required=True,
    type=PATH,
    help="The bundle's folder. An earlier run there is replaced, unless someone has reviewed it.",
)
@click.option("--no-gate", is_flag=True, help="Exit 0 whatever the verdict.")
@click.option(
    "--verdict-only",
    is_flag=True,
    help="For pull requests: do only the work that the rules read, and write no report.",
)
@trust_option(
    "Hold the model only for what is worse than in the spec's `previous`, if this public key or "
    "trust list approved that audit."
)
@device_option
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the model passes on this Dask cluster, such as tcp://HOST:8786.",
)
def command(
    spec_file: Path,
    out: Path,
    no_gate: bool,
    verdict_only: bool,
    trust: tuple[Path, ...],
    device: str,
    scheduler: str | None,
) -> None:
    """Audit the model that SPEC names, write the bundle, and exit with the verdict.

    --trust changes only the exit code and what is printed. A release needs its own signature.
    """
    from auditor.record.writing import check_destination
    from auditor.runtime.store import cache_limit
    from auditor.signoff.previous import named_previous
    from auditor.signoff.trust import load_trust
    from auditor.signoff.unattended import gate_on_biases, gate_unattended, unapproved
    from auditor.spec.loading import load_spec
    from auditor.tasks.early_checks import check_without_model

    # Before torch, so that a typing error or an oversized file shows at once.
    spec = load_spec(spec_file)
    check_destination(out)
    cache_limit()
    keys, previous = load_trust(trust) if trust else None, named_previous(spec)
    earlier = previous.bundle if previous else None
    if keys and (doubts := unapproved(earlier, keys)):
        warn([" ".join(["No decision but a bias will carry over.", *doubts])])
    check_without_model(spec)

    from auditor.cli._outcome import print_outcome, print_unattended
    from auditor.engine import run_audit

    bundle = run_audit(spec, out, device=device, scheduler=scheduler, verdict_only=verdict_only)
    record = bundle.record
    if result := gate_unattended(record, earlier, keys) if keys else gate_on_biases(record):
        print_unattended(bundle, result)
        verdict = result.verdict
    else:
        print_outcome(bundle)
        verdict = bundle.verdict
    raise click.exceptions.Exit(0 if no_gate else int(VERDICT_EXIT_CODES[verdict]))
