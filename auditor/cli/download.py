from pathlib import Path

import click

from auditor.cli._options import PATH


@click.command("download", short_help="Fetch every model now, to run with no network later.")
@click.argument("spec_file", metavar="[SPEC]", required=False, type=PATH)
def command(spec_file: Path | None) -> None:
    """Fetch the models that SPEC needs, or without it the default instruments and the demo's.

    For a machine with no network, copy the folder that this prints and name it in HF_HUB_CACHE.
    """
    from auditor.spec.loading import load_spec

    spec = load_spec(spec_file) if spec_file else None

    from auditor.planning import download

    click.echo(download(spec))
    if spec and spec.model.kind == "torchvision" and not spec.model.weights:
        from torch.hub import get_dir

        click.echo(
            f"torchvision keeps its weights in {Path(get_dir()).parent}. Copy that folder too, and "
            "name it in TORCH_HOME.",
            err=True,
        )
