"""A finding in the report's words."""

from typing import Literal

from auditor.data.boxes.traits import TRAITS
from auditor.record.findings import Finding
from auditor.record.phrases import quoted


def sorted_by(finding: Finding) -> Literal["metadata", "pixels", "model"]:
    """What put the images on their sides. The name may come from elsewhere."""
    if finding.pattern is None:
        return "pixels" if finding.whole_image else "model"
    source = finding.pattern.source
    return "metadata" if source == "metadata" else "pixels" if source == "pixels" else "model"


def is_about_the_box(finding: Finding) -> bool:
    """Whether it is named for one end of a box's size, shape, place or overlap."""
    ends = TRAITS.get(finding.pattern.key.partition(" = ")[0], ()) if finding.pattern else ()
    return finding.thing in (end.name for end in ends)


def side_titles(finding: Finding) -> dict[str, str]:
    """For the images that the concept is true of, and the others. An absence swaps the words."""
    thing = "the pattern" if finding.unnamed else quoted(finding.thing)
    column, _, value = finding.thing.partition(" = ")
    if value and sorted_by(finding) == "metadata":
        titles = [f"where {quoted(column)} {verb} {quoted(value)}" for verb in ("is", "is not")]
    elif is_about_the_box(finding):
        titles = [f"that {verb} {finding.thing}" for verb in ("are", "are not")]
    elif finding.named_by == "measure":
        titles = [f"that measure as {thing}", f"that do not measure as {thing}"]
    elif finding.halves:
        titles = [f"with more of {thing}", f"with less of {thing}"]
    else:
        titles = [f"with {thing}", f"without {thing}"]
    return dict(zip(("with", "without"), titles[:: -1 if finding.lacking else 1], strict=True))
