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
    gaps = _gaps(problems, searches, unsearched)
    return {"findings": findings, "search": _search(searches, unsearched, gaps)}


def _gaps(
    problems: Mapping[str, Results], searches: Mapping[str, Search], unsearched: list[str]
) -> list[str]:
    titles = problem_titles(problems)
    gaps = [gap for n, own in searches.items() for gap in led_by(f"For {titles[n]}:", own.gaps)]
    classes = [name for name in unsearched if problems[name].performance.case != "box"]
    # A class stands for its boxes, which come straight after it.
    boxes = [
        name
        for before, name in pairwise(problems)
        if name in unsearched and name not in classes and before not in classes
    ]
    return gaps + [
        f"Fewer than {FEWEST_IMAGES} independent images have "
        f"{listing(map(titles.__getitem__, told), last='or')}, so those were not searched, and "
        "the search's figures do not cover them."
        for told in (classes, boxes)
        if told
    ]


def _search(labels: Mapping[str, Search], unsearched: list[str], gaps: list[str]) -> Search | None:
    if not (each := list(labels.values())):
        return None
    sources = dict.fromkeys(source for own in each for source in own.concepts_tried)
    kinds = dict.fromkeys(source for own in each for source in own.detectable_by_kind)
    tried = [*dict.fromkeys(column for own in each for column in own.columns_tried)]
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
