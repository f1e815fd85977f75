from pathlib import Path

import click

from auditor.cli._options import PATH


@click.command("diff", short_help="Show what changed between two audits.")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.option("--format", "kind", type=click.Choice(["text", "markdown"]), default="text")
def command(old: Path, new: Path, kind: str) -> None:
    """Show what changed from the bundle OLD to the bundle NEW.

    This exits 0 whatever it finds. To hold a release, give the policy a `regression` rule.
    """
    from auditor.record.bundle import open_bundle
    from auditor.report.diff import compare
    from auditor.report.exports.markdown import changes_to_markdown
    from auditor.signoff.text import printable

    before, now = open_bundle(old).record, open_bundle(new).record
    changes = compare(before, now)
    if kind == "markdown":
        text = changes_to_markdown(before, now, changes)
        click.echo(text.encode(errors="backslashreplace"), nl=False)
        return
    for heading, lines in changes.items():
        click.echo("\n".join([heading, *(f"  - {printable(line)}" for line in lines)]))
    if not changes:
        click.echo("No differences.")
