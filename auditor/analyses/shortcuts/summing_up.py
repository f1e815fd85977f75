"""The searches of several problems as one."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from auditor.analyses.shortcuts.power import hardest
from auditor.record.findings import Search
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.phrases import led_by, listing
from auditor.record.schema import Results
from auditor.record.tasks import problem_titles


def sum_up(problems: Mapping[str, Results]) -> dict[str, Any]:
    """A finding's p becomes one for all the searches together (Bonferroni)."""
    searches = {name: own.search for name, own in problems.items() if own.search}
    findings = [
        finding.model_copy(update={"p": finding.p and min(1.0, finding.p * len(searches))})
        for own in problems.values()
        for finding in own.findings
    ]
    findings.sort(key=lambda finding: finding.rank)
    # Where a model gave no box, there is none to explain.
    unsearched = [
        name
        for name, own in problems.items()
        if not own.search and (own.data.n or own.performance.case != "box")
    ]
    titles = problem_titles(problems)
    is_of_boxes = {name: own.performance.case == "box" for name, own in problems.items()}
    # A class stands for its boxes, which come straight after it.
    implied = {name for own, name in pairwise(problems) if is_of_boxes[name] and own in unsearched}
    told = [
        [titles[name] for name in unsearched if name not in implied and is_of_boxes[name] == boxes]
        for boxes in (False, True)
    ]
    return {"findings": findings, "search": _search(searches, unsearched, told, titles)}


def _search(
    labels: Mapping[str, Search],
    unsearched: list[str],
    told: list[list[str]],
    titles: Mapping[str, str],
) -> Search | None:
    """`told` has the titles that name the `unsearched` for a reader, a sentence to each list."""
    if not (each := list(labels.values())):
        return None
    sources = dict.fromkeys(source for own in each for source in own.concepts_tried)
    kinds = dict.fromkeys(source for own in each for source in own.detectable_by_kind)
    tried = [*dict.fromkeys(column for own in each for column in own.columns_tried)]
    gaps = [gap for name, own in labels.items() for gap in led_by(f"For {titles[name]}:", own.gaps)]
    gaps += [
        f"Fewer than {FEWEST_IMAGES} independent images have {listing(which, last='or')}, "
        "so those were not searched, and the search's figures do not cover them."
        for which in filter(None, told)
    ]
    return Search(
        alpha=round(sum(own.alpha for own in each), 12),
        permutations=min(own.permutations for own in each),
        tolerance=each[0].tolerance,
        concepts_tried={s: max(own.concepts_tried.get(s, 0) for own in each) for s in sources},
        small_effects=sum(own.small_effects for own in each),
        detectable=[entry for own in each for entry in own.detectable],
        smallest_detectable_effect=hardest([own.smallest_detectable_effect for own in each]),
        smallest_detectable_growth=hardest([own.smallest_detectable_growth for own in each]),
        detectable_by_kind={
            s: hardest([own.detectable_by_kind.get(s, 0) for own in each]) for s in kinds
        },
        columns_tried=tried,
        columns_left_out={
            name: why
            for own in each
            for name, why in own.columns_left_out.items()
            if name not in tried
        },
        thin_classes=[name for own in each for name in own.thin_classes] + unsearched,
        images_for_power=max(own.images_for_power or 0 for own in each) or None,
        incomplete=" ".join(gaps) or None,
        gaps=gaps,
        forbidden=[test for own in each for test in own.forbidden],
    )
