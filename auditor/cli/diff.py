from pathlib import Path

import click

from auditor.cli._options import PATH


@click.command("diff", short_help="Show what changed between two audits.")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option("--format", "kind", type=click.Choice(["text", "markdown", "images"]), default="text")
def command(old: Path, new: Path, kind: str) -> None:
    """Show what changed from the bundle OLD to the bundle NEW.

    This exits 0 whatever it finds. To hold a release, give the policy a `regression` rule.

    `images` is CSV, with the images that were mended and broken. No other format names an image.
    """
    from auditor.pairing.between_bundles import changed_images_csv, pair_bundles
    from auditor.record.bundle import EVIDENCE, open_bundle
    from auditor.report.diff import compare
    from auditor.report.exports.markdown import changes_to_markdown
    from auditor.signoff.text import printable
    from auditor.signoff.verify import intact_bundle

    bundles = open_bundle(old), open_bundle(new)
    for bundle in bundles:
        if bundle.signed and (bundle.path / EVIDENCE).exists():
            intact_bundle(bundle.path, None)
    paired = pair_bundles(*bundles)
    if kind == "images":
        click.echo(changed_images_csv(paired).encode(errors="backslashreplace"), nl=False)
        return
    before, now = (bundle.record for bundle in bundles)
    changes = compare(before, now, paired)
    if kind == "markdown":
        text = changes_to_markdown(before, now, changes)
        click.echo(text.encode(errors="backslashreplace"), nl=False)
        return
    for heading, lines in changes.items():
        click.echo("\n".join([heading, *(f"  - {printable(line)}" for line in lines)]))
    if not changes:
        click.echo("No differences.")
