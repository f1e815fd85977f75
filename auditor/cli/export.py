from pathlib import Path

import click

from auditor.cli._options import FILE, PATH, warn
from auditor.errors import InputError


@click.command("export", short_help="Write an audit's results for other tools.")
@click.argument("folder", metavar="BUNDLE", type=PATH)
@click.option(
    "--format",
    "kind",
    required=True,
    type=click.Choice(
        ["junit", "sarif", "cyclonedx", "markdown", "images", "thresholds"], case_sensitive=False
    ),
)
@click.option(
    "--out",
    metavar="FILE",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write here, not to standard output.",
)
@click.option(
    "--policy",
    type=FILE,
    help="For SARIF: the policy or spec in your repository that results point at. "
    "Default: the bundle's policy.yaml.",
)
def command(folder: Path, kind: str, out: Path | None, policy: Path | None) -> None:
    """Write the results in BUNDLE as they were measured, before any reviewer's decision.

    A signed rejection is stated too.

    `thresholds` is CSV, with sensitivity, specificity and predictive values at each threshold; for
    a detector, with recall, precision and false boxes. `images` is CSV, with each image's name,
    scores and side of every finding, or `some` if it has objects on both sides. No other format
    names an image, and none holds a picture or a caption. This exits 0 whatever the verdict.
    """
    from auditor.record.bundle import POLICY, RECORD, open_bundle
    from auditor.record.digests import digest_bytes
    from auditor.report.exports import cyclonedx, junit, markdown, sarif, thresholds
    from auditor.signoff.gate import rejections
    from auditor.signoff.inspection import compare_with_signatures

    bundle = open_bundle(folder)
    record, names = bundle.record, bundle.names()
    signed = compare_with_signatures(folder).signatures if bundle.signed else []
    rejected = " ".join(rejections(signed))
    digest = digest_bytes(bundle.record_bytes)
    texts = {
        "junit": lambda: junit.to_junit(record, names, rejected),
        "sarif": lambda: sarif.to_sarif(record, policy or folder / POLICY, names, rejected),
        "cyclonedx": lambda: cyclonedx.to_cyclonedx(record, digest, names, rejected),
        "markdown": lambda: markdown.to_markdown(
            record, names, signed=bundle.signed, rejected=rejected
        ),
        "thresholds": lambda: thresholds.to_csv(record),
    }
    text = texts.get(kind)
    pieces = [text().encode(errors="backslashreplace")] if text else bundle.image_csv()
    if kind == "thresholds":  # A table has no place for these.
        warn([*filter(None, [rejected]), *thresholds.cautions(record)])
    if out is None or str(out) == "-":
        for piece in pieces:
            click.echo(piece, nl=False)
        return
    for place in out.resolve().parents:
        if place.is_file():
            raise InputError(f"{place} is a file. Name a file in a folder with --out.")
        if (place / RECORD).is_file() and (place / POLICY).is_file():
            raise InputError(
                f"{place} is a bundle, and a file added there would break its signatures. "
                "Name a file outside it with --out."
            )
    out.parent.mkdir(parents=True, exist_ok=True)
    with out.open("wb") as file:
        file.writelines(pieces)
