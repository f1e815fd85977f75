"""A rule that passes on the figures must also pass on each recount of them."""

from auditor.policy.data_checks import SET_DECODING
from auditor.policy.limits import Hole
from auditor.record.phrases import counted
from auditor.record.recounts import Recount
from auditor.record.rules import RuleResult
from auditor.record.schema import Measurements


def in_view(measurements: Measurements, recount: Recount) -> Measurements:
    """Return the measurements with this recount's figures, and the earlier audit's likewise."""
    previous = measurements.previous
    for earlier in previous.recounts if previous else []:
        if previous and earlier.view == recount.view:
            previous = previous.model_copy(update=_figures(earlier))
    return measurements.model_copy(update=_figures(recount) | {"previous": previous})


def recount_hole(recount: Recount, result: RuleResult) -> Hole:
    images = counted(recount.images, "image")
    if recount.view == "stored_pixels":
        opening = f"It does not pass on the pixels as stored, which change the answer for {images}"
        step = SET_DECODING
    else:
        opening = f"It does not pass without the likely near copies of training images ({images})"
        step = "Audit on scenes, people or parts that the training data does not hold."
    return Hole("inconclusive", f"{opening}. In that count: {result.sentence}", step)


def _figures(recount: Recount) -> dict[str, object]:
    return {"performance": recount.performance, "attributes": recount.attributes}
