"""Searches for what goes with the model's predictions, and measures each thing that it finds."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from auditor.analysis.association import normal_scores
from auditor.analysis.concepts import CLEARLY_SHOWN, Concepts
from auditor.analysis.discovery import MOST_CAUSES, STATUS_ORDER, Cause, Discovery
from auditor.analysis.margins import log_odds
from auditor.analysis.power import growth_needed, smallest_detectable_effect
from auditor.analysis.scan import Scan
from auditor.analysis.suspects import Suspects
from auditor.analysis.ties import Ties
from auditor.analysis.withheld import redact
from auditor.arrays import Floats
from auditor.record.evidence import FindingEvidence
from auditor.record.findings import Detectable, Finding, Search
from auditor.spec.rules import ForbiddenRule, ShortcutsRule
from auditor.steps.audit import Audit
from auditor.steps.candidates import gather_concepts
from auditor.steps.findings import describe_cause, show_cause
from auditor.steps.forbidden import measure_forbidden
from auditor.steps.naming import Named
from auditor.steps.roles import same_meaning

_DEFAULT_TOLERANCE = 0.2


@dataclass(frozen=True)
class Searched:
    summary: Search
    findings: list[Finding]
    evidence: dict[str, FindingEvidence]
    causes: dict[str, Cause]
    """By finding id. Their columns are those of `concepts`."""
    concepts: Concepts


class Prepared(NamedTuple):
    scan: Scan
    concepts: Concepts
    """Without the words that restate a class."""
    outputs: Floats
    everything: Concepts


def prepare_scan(audit: Audit, named: Named | None) -> Prepared:
    outcomes = audit.outcomes
    keywords = named.pool if named else ()
    everything = gather_concepts(audit, keywords=keywords, forbidden=_forbidden(audit))
    names = [item.name for item in everything.items if not item.from_pixels]
    class_names = [audit.classes[position] for position in np.unique(outcomes.labels)]
    concepts = everything.without(same_meaning(names, class_names, audit.kit.embedder))
    leaning = [log_odds(scores=audit.images.scores, of=of) for of in outcomes.classes]
    outputs = normal_scores(np.column_stack(leaning), outcomes.labels)
    scan = Scan(
        concepts=concepts,
        outputs=outputs,
        outcomes=outcomes,
        captioned=np.isin(np.arange(len(outputs)), list(named.captions) if named else []),
        seed=audit.spec.seed,
    )
    return Prepared(scan, concepts, outputs, everything)


def _forbidden(audit: Audit) -> list[str]:
    rules = [rule for rule in audit.spec.policy.rules if isinstance(rule, ForbiddenRule)]
    return list(dict.fromkeys(concept for rule in rules for concept in rule.concepts))


def search_shortcuts(audit: Audit, named: Named | None) -> Searched:
    spec, outcomes = audit.spec, audit.outcomes
    limits = [rule.max_effect for rule in spec.policy.rules if isinstance(rule, ShortcutsRule)]
    tolerance = min(limits, default=_DEFAULT_TOLERANCE)
    present = [int(position) for position in np.unique(outcomes.labels)]
    scan, concepts, outputs, everything = prepare_scan(audit, named)

    @cache
    def expected_words(of: int) -> set[str]:
        listed = spec.expected.get(audit.classes[of], [])
        words = same_meaning([*concepts.columns], listed, audit.kit.embedder)
        return {concepts.items[concepts.columns[word]].name for word in words}

    def is_expected(column: int, of: int) -> bool:
        return concepts.items[column].name in expected_words(of)

    found = Discovery(
        concepts, outputs, outcomes, scan, spec.search.alpha, tolerance, is_expected
    ).run()
    _, p = scan.test(scores=concepts.scores, outputs=outputs)
    flagged = _flagged(concepts, named, present)
    ties = Ties(concepts, outcomes.labels)
    suspects = {of: [*flagged[of], *_marks(audit, ties, of)] for of in present}
    settled = Suspects(
        concepts, outcomes, ties, p, spec.search.alpha, tolerance, is_expected
    ).settle(found.causes, suspects)

    described = [
        (describe_cause(audit, concepts, cause, tolerance, is_expected), cause)
        for cause in settled.causes
    ]
    described.sort(key=lambda pair: _rank(pair[0]))
    causes = _with_distinct_ids(described)
    summary = Search(
        alpha=spec.search.alpha,
        permutations=scan.permutations,
        tolerance=tolerance,
        concepts_tried=Counter(item.sources[0] for item in concepts.items),
        concepts_present=int((np.quantile(concepts.scores, 0.95, axis=0) >= CLEARLY_SHOWN).sum()),
        small_effects=found.left_out,
        unmeasured_keywords=sorted({redact(concepts.items[c].name) for c in settled.unmeasured}),
        incomplete=_gap_in_search(exhausted=found.exhausted, classes=len(present)),
        forbidden=[measure_forbidden(audit, everything, concept) for concept in _forbidden(audit)],
        **_power(audit, scan.critical(spec.search.alpha), tolerance),
    )
    return Searched(
        summary=summary,
        findings=[finding for finding, _ in causes],
        evidence={finding.id: show_cause(audit, concepts, cause) for finding, cause in causes},
        causes={finding.id: cause for finding, cause in causes},
        concepts=concepts,
    )


def _flagged(concepts: Concepts, named: Named | None, classes: list[int]) -> dict[int, list[int]]:
    words = named.flagged if named else {}
    return {
        of: [concepts.columns[word] for word in words.get(of, []) if word in concepts.columns]
        for of in classes
    }


def _marks(audit: Audit, ties: Ties, of: int) -> list[int]:
    name = audit.classes[of]
    anchors = audit.reader.words([name, *audit.spec.expected.get(name, [])])
    return ties.marks_of(of, embeddings=audit.embeddings, anchors=anchors)


def _rank(finding: Finding) -> tuple[int, float]:
    """Strongest first, by the lower bound: a few images cannot put a finding on top."""
    low = finding.effect.low
    return STATUS_ORDER.index(finding.status), -(1.0 if low is None else low)


def _with_distinct_ids(described: list[tuple[Finding, Cause]]) -> list[tuple[Finding, Cause]]:
    seen: Counter[str] = Counter()
    distinct = []
    for finding, cause in described:
        seen[finding.id] += 1
        suffix = f"-{seen[finding.id]}" if seen[finding.id] > 1 else ""
        distinct.append((finding.model_copy(update={"id": finding.id + suffix}), cause))
    return distinct


def _gap_in_search(*, exhausted: bool, classes: int) -> str | None:
    if classes < 2:
        return "The images are all of one class, so what the model does with others is not seen."
    return None if exhausted else f"The search stopped at {MOST_CAUSES} causes, with more to find."


def _power(audit: Audit, critical: float, tolerance: float) -> dict[str, Any]:
    outcomes = audit.outcomes
    images = len(outcomes.labels)
    graded = len(np.unique(audit.images.scores.round(4), axis=0)) > min(images / 2, 100)
    present = [int(position) for position in np.unique(outcomes.labels)]
    effects = [
        smallest_detectable_effect(of=of, outcomes=outcomes, critical=critical, graded=graded)
        for of in present
    ]
    known = [effect for effect in effects if effect is not None]
    worst = max(known) if len(known) == len(effects) else None
    growth = max(
        growth_needed(
            effect=tolerance, of=of, outcomes=outcomes, critical=min(critical, 5), graded=graded
        )
        for of in present
    )
    enough = worst is not None and worst <= tolerance
    return {
        "detectable": [
            Detectable(class_=audit.classes[of], effect=effect)
            for of, effect in zip(present, effects, strict=True)
        ],
        "smallest_detectable_effect": worst,
        "images_for_power": None if enough else max(10, math.ceil((growth - 1) * images)),
    }
