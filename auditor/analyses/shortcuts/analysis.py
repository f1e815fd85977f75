"""Feeds the search from the audit, and sums up what it could have found."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.keywords.analysis import Named
from auditor.analyses.shared.protected_words import is_withheld
from auditor.analyses.shared.stand_ins import value_form
from auditor.analyses.shared.words import meanings, same_meaning
from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.class_confounds import Ties
from auditor.analyses.shortcuts.findings import Describer, Found
from auditor.analyses.shortcuts.follow_up import follow_up
from auditor.analyses.shortcuts.forbidden import measure_forbidden
from auditor.analyses.shortcuts.metadata import searched_values
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.pictures import show
from auditor.analyses.shortcuts.power import growth_needed, smallest_detectable_effect
from auditor.analyses.shortcuts.propose import propose
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.search import find
from auditor.analyses.shortcuts.shares import most_scored, with_shares
from auditor.analyses.shortcuts.thresholds import HANDFUL, MOST_FINDINGS, NEGLIGIBLE, RELIABILITY
from auditor.arrays import Bools, Floats
from auditor.instruments.pixels import measure_files
from auditor.instruments.vocabulary import Term, built_in_terms, normal_form
from auditor.record.findings import Detectable, Finding, Search, Source
from auditor.record.phrases import counted, names
from auditor.spec.rules import ForbiddenRule, ShortcutsRule
from auditor.spec.schema import Spec
from auditor.spec.settings import Instruments
from auditor.stats.within_classes import FEW_CLASSES, are_many, normal_scores
from auditor.tasks.outcomes import Outcomes
from auditor.tasks.single_label import are_graded, leanings

_DEFAULT_TOLERANCE = 0.2
_MOST_ILLUSTRATED = 60


@dataclass(frozen=True)
class Searched(Result):
    found: list[Found]
    candidates: Candidates


class Prepared(NamedTuple):
    candidates: Candidates
    outputs: Floats
    scan: Scan
    restated: Bools
    """Candidates by `outcomes.classes`: the words that only say the class again."""
    left_out: dict[str, str]
    classes: list[str]
    outcomes: Outcomes
    """With classes numbered by name, so that the model's order settles no draw and no tie."""


def run(audit: Audit, keywords: Named | None = None) -> Searched:
    spec, reader = audit.spec, audit.reader
    limits = [rule.max_effect for rule in spec.policy.rules if isinstance(rule, ShortcutsRule)]
    tolerance = min(limits, default=_DEFAULT_TOLERANCE)
    candidates, outputs, scan, restated, left_out, classes, outcomes = prepare(audit, keywords)
    subject, embedder = audit.subject, audit.instruments.embedder

    @cache
    def is_expected(name: str, class_index: int) -> bool:
        listed = spec.expected.get(classes[class_index], [])
        forms = [name, audit.stand_ins.reveal(name)]
        # As words, `site = 1` and `site = 2` are the same. So a column's value must match exactly.
        values = {_value_key(entry) for entry in listed if "=" in entry}
        words = [entry for entry in listed if "=" not in entry]
        return bool(values & set(map(_value_key, forms)) or same_meaning(forms, words, embedder))

    protected = [is_withheld(item.name) and item.kind == "user" for item in candidates.items]
    namer = Namer(
        candidates,
        lambda words: audit.embeddings @ reader.in_context(subject.text, words).T,
        subject.field,
        unfit=np.logical_or(restated.all(axis=1), protected),
    )
    describer = Describer(
        candidates=candidates,
        outcomes=outcomes,
        namer=namer,
        classes=classes,
        subject=subject.text,
        scorer=reader.scorer_name,
        tolerance=tolerance,
        least=min(NEGLIGIBLE, tolerance),
        is_expected=is_expected,
    )
    ties = Ties(candidates, audit.embeddings, namer)
    found, merged = find(
        describer,
        outputs=outputs,
        scan=scan,
        alpha=spec.search.alpha,
        ties=ties,
        anchors=_anchors(audit, {c: classes[c] for c in ties.classes}),
        earlier=_earlier(audit),
    )
    found, cleared = follow_up(found, describer, audit.inputs.previous, audit.data.summary.digest)
    found = [replace(one, class_index=audit.classes.index(one.finding.class_)) for one in found]
    found = with_shares(audit, found)
    thin = [classes[c] for c, n in enumerate(outcomes.class_units) if 0 < n < HANDFUL]
    columns = (item.name.split(" = ")[0] for item in candidates.items if item.exact)
    summary = Search(
        alpha=spec.search.alpha,
        permutations=scan.permutations,
        tolerance=tolerance,
        concepts_tried=Counter(item.source for item in candidates.items),
        small_effects=merged.small,
        columns_tried=list(dict.fromkeys(columns)),
        columns_left_out=left_out,
        thin_classes=thin,
        cleared_again=cleared,
        incomplete=" ".join(_gaps(audit, keywords, thin, complete=merged.complete)) or None,
        forbidden=[measure_forbidden(name, describer, ties, found) for name in _forbidden(audit)],
        **_power(audit, scan.critical(spec.search.alpha), tolerance),
    )
    # In the report's order.
    shown = sorted(found, key=lambda f: (f.finding.status == "cleared", f.finding.expected))
    return Searched(
        record={"search": summary, "findings": [one.finding for one in found]},
        evidence={"findings": show(audit, shown[:_MOST_ILLUSTRATED], candidates)},
        sides={f.finding.id: f.sides for f in found},
        found=found,
        candidates=candidates,
    )


def prepare(audit: Audit, keywords: Named | None) -> Prepared:
    order = np.array(sorted(range(len(audit.classes)), key=audit.classes.__getitem__))
    classes, places, own = [audit.classes[c] for c in order], order.argsort(), audit.outcomes
    outcomes = Outcomes(places[own.labels], places[own.predictions], own.units)
    reader = audit.reader
    keys = [f.pattern.key for f in _earlier(audit) if f.pattern and f.pattern.source == "metadata"]
    values, left_out = searched_values(audit, keys)
    forbidden = [Term(normal_form(word), "user") for word in _forbidden(audit)]
    examples = audit.inputs.concept_examples
    candidates = propose(
        embeddings=audit.embeddings,
        measures=measure_files(audit.images.files, audit.cache),
        labels=outcomes.labels,
        reader=reader,
        values=values,
        vocabulary=[*built_in_terms(), *audit.inputs.terms, *forbidden],
        keywords=[word for word in (keywords.pool if keywords else ()) if not is_withheld(word)],
        examples={normal_form(name): reader.examples(files) for name, files in examples.items()},
        earlier=_earlier(audit),
    )
    words = np.flatnonzero(candidates.of("vocabulary", "captions"))
    restated = np.zeros((len(candidates.items), len(outcomes.classes)), dtype=bool)
    restated[words] = meanings(
        [candidates.items[column].name for column in words],
        [classes[index] for index in outcomes.classes],
        audit.instruments.embedder,
    )
    # What raises one of a few classes lowers the others, so their words count for none.
    if not are_many(len(outcomes.classes)):
        restated[restated.any(axis=1)] = True
    odds = leanings(scores=audit.images.scores, classes=order[outcomes.classes])
    # Single precision keeps equal odds equal, in whatever order the other classes were summed.
    outputs = normal_scores(odds.astype(np.float32, copy=False), outcomes.labels)
    del odds
    scan = Scan(
        candidates=candidates,
        outputs=outputs,
        outcomes=outcomes,
        captioned=np.isin(np.arange(len(outputs)), list(keywords.captions) if keywords else []),
        seed=audit.spec.seed,
        restated=restated,
        alpha=audit.spec.search.alpha,
    )
    return Prepared(candidates, outputs, scan, restated, left_out, classes, outcomes)


def _value_key(name: str) -> tuple[str, ...]:
    return tuple(value_form(part.strip()) for part in name.split("="))


def _earlier(audit: Audit) -> list[Finding]:
    if (previous := audit.inputs.previous) is None:
        return []
    decided = [kept.finding for kept in previous.decisions if kept.finding]
    return list({finding.id: finding for finding in (*previous.findings, *decided)}.values())


def _forbidden(audit: Audit) -> list[str]:
    rules = [rule for rule in audit.spec.policy.rules if isinstance(rule, ForbiddenRule)]
    return list(dict.fromkeys(concept for rule in rules for concept in rule.concepts))


def _anchors(audit: Audit, classes: dict[int, str]) -> dict[int, Floats]:
    lists = [[name, *audit.spec.expected.get(name, [])] for name in classes.values()]
    if not lists:
        return {}
    vectors = audit.reader.words([word for words in lists for word in words])
    parts = np.split(vectors, np.cumsum([len(words) for words in lists]))
    return dict(zip(classes, parts, strict=False))


def _gaps(audit: Audit, named: Named | None, thin: list[str], *, complete: bool) -> Iterator[str]:
    if np.count_nonzero(audit.outcomes.class_units) < 2:
        yield "The images are all of one class, so what the model does with others is not seen."
    if thin:
        yield (
            f"There are too few images to judge {names(thin)}: a class needs "
            f"{counted(HANDFUL, 'independent image')}."
        )
    if not complete:
        yield f"The search stopped at {MOST_FINDINGS} causes, with more to find."
    # Otherwise a spec could steer the captions away from a class and lose its findings.
    if named and (displaced := [audit.classes[index] for index in audit.focus.displaced]):
        yield (
            "`focus` took the captions from classes that would have had them, so the words that "
            f"they suggest were not tried. Add {names(displaced, most=FEW_CLASSES)} to `focus`, or "
            "remove it."
        )


def _power(audit: Audit, critical: dict[Source, float], tolerance: float) -> dict[str, Any]:
    outcomes: Outcomes = audit.outcomes
    present, graded = np.unique(outcomes.labels).tolist(), are_graded(audit.images.scores)
    kinds: dict[Source, dict[str, Any]] = {
        source: {"critical": z, "reliability": RELIABILITY.get(source, RELIABILITY["others"])}
        for source, z in critical.items()
    }
    effects = {
        source: [
            smallest_detectable_effect(class_index=c, outcomes=outcomes, graded=graded, **kind)
            for c in present
        ]
        for source, kind in kinds.items()
    }

    def worst(found: list[float | None]) -> float | None:
        return max(e or 0 for e in found) if found and None not in found else None

    by_kind = {source: worst(found) for source, found in effects.items()}
    weakest = worst([*by_kind.values()])
    growth = [
        growth_needed(effect=tolerance, class_index=c, outcomes=outcomes, graded=graded, **kind)
        for c in present
        for kind in kinds.values()
    ]
    more = max(HANDFUL, math.ceil((max(growth, default=1) - 1) * len(outcomes.labels)))
    return {
        "detectable": [
            Detectable(class_=audit.classes[c], effect=worst([e[i] for e in effects.values()]))
            for i, c in enumerate(present)
        ],
        "detectable_by_kind": by_kind,
        "smallest_detectable_effect": weakest,
        "images_for_power": None if weakest is not None and weakest <= tolerance else more,
    }


def _work(spec: Spec, inputs: Inputs) -> Work:
    is_shipped = spec.instruments.scorer == Instruments().scorer
    scored = len(inputs.data.audit) + most_scored(inputs.data.train)
    return Work(scored=scored, words=0 if is_shipped else len(built_in_terms()))


ANALYSIS = Analysis(
    run,
    after=("keywords",),
    instruments=lambda _: ["embedder", "scorer"],
    work=_work,
)
