"""Searches for what goes with the model's predictions, and measures each thing that it finds."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.keywords.analysis import Named
from auditor.analyses.protected_words import redact
from auditor.analyses.shortcuts.candidates import gather_concepts
from auditor.analyses.shortcuts.class_confounds import Ties
from auditor.analyses.shortcuts.concepts import Concepts
from auditor.analyses.shortcuts.discovery import MOST_CAUSES, STATUS_ORDER, Cause, Discovery
from auditor.analyses.shortcuts.findings import describe_cause, show_cause
from auditor.analyses.shortcuts.forbidden import measure_forbidden
from auditor.analyses.shortcuts.power import growth_needed, smallest_detectable_effect
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.suspects import MOST_OPEN, Suspects
from auditor.analyses.words import meanings, same_meaning
from auditor.arrays import Bools, Floats
from auditor.instruments.vocabulary import built_in_terms
from auditor.record.findings import Detectable, Finding, Search
from auditor.record.phrases import names
from auditor.spec.rules import ForbiddenRule, ShortcutsRule
from auditor.stats.within_classes import FEW_CLASSES, are_many, normal_scores
from auditor.tasks.single_label import are_graded, leanings

_DEFAULT_TOLERANCE = 0.2
_MOST_ILLUSTRATED = 60


@dataclass(frozen=True)
class Searched(Result):
    findings: list[Finding]
    causes: dict[str, Cause]
    """By finding id. Their columns are those of `concepts`."""
    concepts: Concepts


class Prepared(NamedTuple):
    scan: Scan
    concepts: Concepts
    """With few classes, without the words that restate one."""
    outputs: Floats
    everything: Concepts


def prepare_scan(audit: Audit, named: Named | None) -> Prepared:
    outcomes = audit.outcomes
    keywords = named.pool if named else ()
    everything = gather_concepts(audit, keywords=keywords, forbidden=_forbidden(audit))
    concepts, restated = _without_class_words(audit, everything)
    outputs = normal_scores(
        leanings(scores=audit.images.scores, classes=outcomes.classes), outcomes.labels
    )
    scan = Scan(
        concepts=concepts,
        outputs=outputs,
        outcomes=outcomes,
        captioned=np.isin(np.arange(len(outputs)), list(named.captions) if named else []),
        seed=audit.spec.seed,
        restated=restated,
    )
    return Prepared(scan, concepts, outputs, everything)


def _without_class_words(audit: Audit, concepts: Concepts) -> tuple[Concepts, Bools | None]:
    """With few classes, drop the words that restate one. With many, that would drop much of the
    vocabulary, so return instead which class each word restates."""
    present = np.unique(audit.outcomes.labels)
    if are_many(len(present)):
        classes = [audit.classes[class_index] for class_index in audit.outcomes.classes]
        restated = meanings(
            [item.name for item in concepts.items], classes, audit.instruments.embedder
        )
        return concepts, restated & ~concepts.from_pixels[:, None]
    words = [item.name for item in concepts.items if not item.from_pixels]
    classes = [audit.classes[class_index] for class_index in present]
    return concepts.without(same_meaning(words, classes, audit.instruments.embedder)), None


def _forbidden(audit: Audit) -> list[str]:
    rules = [rule for rule in audit.spec.policy.rules if isinstance(rule, ForbiddenRule)]
    return list(dict.fromkeys(concept for rule in rules for concept in rule.concepts))


def search_shortcuts(audit: Audit, named: Named | None) -> Searched:
    spec, outcomes = audit.spec, audit.outcomes
    limits = [rule.max_effect for rule in spec.policy.rules if isinstance(rule, ShortcutsRule)]
    tolerance = min(limits, default=_DEFAULT_TOLERANCE)
    scan, concepts, outputs, everything = prepare_scan(audit, named)
    forbidden = measure_forbidden(audit, everything, _forbidden(audit))
    del everything

    @cache
    def expected_words(class_index: int) -> set[str]:
        listed = spec.expected.get(audit.classes[class_index], [])
        words = same_meaning([*concepts.columns], listed, audit.instruments.embedder)
        return {concepts.items[concepts.columns[word]].name for word in words}

    def is_expected(column: int, class_index: int) -> bool:
        return concepts.items[column].name in expected_words(class_index)

    found = Discovery(
        concepts, outputs, outcomes, scan, spec.search.alpha, tolerance, is_expected
    ).run()
    ties = Ties(concepts, outcomes.labels)
    suspects = _suspects(audit, concepts, named, ties, scan)
    settled = Suspects(
        concepts, outcomes, ties, found.p, spec.search.alpha, tolerance, is_expected
    ).settle(found.causes, suspects)

    described = [
        (describe_cause(audit, concepts, cause, tolerance, is_expected), cause)
        for cause in settled.causes
    ]
    described.sort(key=lambda pair: _rank(pair[0], ties_last=are_many(len(suspects))))
    causes = _with_distinct_ids(described)
    unjudged = [audit.classes[class_index] for class_index in settled.unjudged]
    summary = Search(
        alpha=spec.search.alpha,
        permutations=scan.permutations,
        tolerance=tolerance,
        concepts_tried=Counter(item.sources[0] for item in concepts.items),
        concepts_present=concepts.count_shown(),
        small_effects=found.left_out,
        unmeasured_keywords=sorted({redact(concepts.items[c].name) for c in settled.unmeasured}),
        incomplete=" ".join(_gaps(audit, named, found.exhausted, unjudged)) or None,
        unjudged_classes=unjudged,
        forbidden=forbidden,
        **_power(audit, scan.critical(spec.search.alpha), tolerance),
    )
    shown = causes
    if are_many(len(suspects)):  # In the report's order.
        shown = sorted(causes, key=lambda pair: (pair[0].status == "cleared", pair[0].expected))
        shown = shown[:_MOST_ILLUSTRATED]
    findings = [finding for finding, _ in causes]
    return Searched(
        record={"search": summary, "findings": findings},
        evidence={"findings": {f.id: show_cause(audit, concepts, cause) for f, cause in shown}},
        sides={f.id: (cause.split.shown, cause.split.absent) for f, cause in causes},
        findings=findings,
        causes={finding.id: cause for finding, cause in causes},
        concepts=concepts,
    )


def _suspects(
    audit: Audit, concepts: Concepts, named: Named | None, ties: Ties, scan: Scan
) -> dict[int, list[int]]:
    """Each class's flagged keywords, and what marks it out. Of many, named classes come first."""
    flagged, present = named.flagged if named else {}, np.unique(audit.outcomes.labels).tolist()
    if are_many(len(present)):
        present.sort(key=lambda class_index: class_index not in flagged)
    anchors = [
        [name, *audit.spec.expected.get(name, [])]
        for name in (audit.classes[class_index] for class_index in present)
    ]
    vectors = iter(audit.reader.words([word for words in anchors for word in words]))
    suspects = {}
    for class_index, words in zip(present, anchors, strict=True):
        own = np.stack([next(vectors) for _ in words])
        marks = ties.marks_of(class_index, embeddings=audit.embeddings, anchors=own)
        keywords = [
            concepts.columns[w] for w in flagged.get(class_index, []) if w in concepts.columns
        ]
        suspects[class_index] = [
            *keywords,
            *(mark for mark in marks if not scan.restates(mark, class_index)),
        ]
    return suspects


def _rank(finding: Finding, *, ties_last: bool) -> tuple[int, float]:
    """Strongest first, by the lower bound: a few images cannot put a finding on top.

    A tie could be of any size, but those of many classes would bury what was measured.
    """
    low, unknown = finding.effect.low, -1.0 if ties_last else 1.0
    return STATUS_ORDER.index(finding.status), -(unknown if low is None else low)


def _with_distinct_ids(described: list[tuple[Finding, Cause]]) -> list[tuple[Finding, Cause]]:
    seen: Counter[str] = Counter()
    distinct = []
    for finding, cause in described:
        seen[finding.id] += 1
        suffix = f"-{seen[finding.id]}" if seen[finding.id] > 1 else ""
        distinct.append((finding.model_copy(update={"id": finding.id + suffix}), cause))
    return distinct


def _gaps(audit: Audit, named: Named | None, exhausted: bool, unjudged: list[str]) -> Iterator[str]:
    if np.count_nonzero(audit.outcomes.class_units) < 2:
        yield "The images are all of one class, so what the model does with others is not seen."
    elif not exhausted:
        yield f"The search stopped at {MOST_CAUSES} causes, with more to find."
    if unjudged:
        yield (
            f"After {MOST_OPEN} classes with open findings, it did not judge what is tied to "
            f"{names(unjudged)}. List each class's proper features under `expected`."
        )
    # Otherwise a spec could steer the captions away from a class and lose its findings.
    if named and (
        displaced := [audit.classes[class_index] for class_index in audit.focus.displaced]
    ):
        yield (
            "`focus` took the captions from classes that would have had them, so the words that "
            f"they suggest were not tried. Add {names(displaced, most=FEW_CLASSES)} to `focus`, or "
            "remove it."
        )


def _power(audit: Audit, critical: float, tolerance: float) -> dict[str, Any]:
    outcomes = audit.outcomes
    images = len(outcomes.labels)
    graded = are_graded(audit.images.scores)
    present = [int(position) for position in np.unique(outcomes.labels)]
    effects = [
        smallest_detectable_effect(
            class_index=class_index, outcomes=outcomes, critical=critical, graded=graded
        )
        for class_index in present
    ]
    known = [effect for effect in effects if effect is not None]
    worst = max(known) if len(known) == len(effects) else None
    growth = max(
        growth_needed(
            effect=tolerance,
            class_index=class_index,
            outcomes=outcomes,
            critical=min(critical, 5),
            graded=graded,
        )
        for class_index in present
    )
    enough = worst is not None and worst <= tolerance
    return {
        "detectable": [
            Detectable(class_=audit.classes[class_index], effect=effect)
            for class_index, effect in zip(present, effects, strict=True)
        ],
        "smallest_detectable_effect": worst,
        "images_for_power": None if enough else max(10, math.ceil((growth - 1) * images)),
    }


ANALYSIS = Analysis(
    lambda audit, keywords: search_shortcuts(audit, keywords),
    after=("keywords",),
    instruments=lambda _: ["embedder", "scorer"],
    work=lambda _, inputs: Work(scored=len(inputs.data.audit), words=len(built_in_terms())),
)
