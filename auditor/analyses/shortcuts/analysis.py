"""Feeds the search from the audit, and records what it tried and found."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Attention, Result, Work, is_searched
from auditor.analyses.keywords.analysis import Named
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.mining import Mining
from auditor.analyses.shared.protected_words import is_withheld
from auditor.analyses.shared.stand_ins import StandIns, value_form
from auditor.analyses.shared.words import meanings, same_meaning
from auditor.analyses.shortcuts.advice import with_advice
from auditor.analyses.shortcuts.candidates import Candidates
from auditor.analyses.shortcuts.class_confounds import ClassConfounds
from auditor.analyses.shortcuts.findings import Describer, Found
from auditor.analyses.shortcuts.follow_up import follow_up
from auditor.analyses.shortcuts.forbidden import (
    forbidden_columns,
    forbidden_word,
    gravest,
    measure_forbidden,
)
from auditor.analyses.shortcuts.growth import Since
from auditor.analyses.shortcuts.merge import Merged
from auditor.analyses.shortcuts.metadata import searched_values
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.pictures import show
from auditor.analyses.shortcuts.power import hardest, search_power
from auditor.analyses.shortcuts.propose import propose
from auditor.analyses.shortcuts.questions import with_parts
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.search import find, with_lasting_ids
from auditor.analyses.shortcuts.shares import Scores, most_scored, with_shares
from auditor.analyses.shortcuts.summing_up import sum_up
from auditor.analyses.shortcuts.thresholds import HANDFUL, NEGLIGIBLE
from auditor.analyses.shortcuts.views import ONLY_VIEW, View, views_of
from auditor.arrays import Bools, Floats
from auditor.instruments.reader import Reader
from auditor.instruments.subject import Subject
from auditor.instruments.vocabulary import Term, built_in_terms, normal_form
from auditor.pairing.pairs import Pairs
from auditor.record.findings import ConceptTest, Finding, Search, Source
from auditor.record.phrases import counted, names
from auditor.record.previous import PreviousAudit
from auditor.spec.rules import ForbiddenRule, ShortcutsRule
from auditor.spec.schema import Spec
from auditor.spec.settings import Instruments
from auditor.stats.within_classes import FEW_CLASSES, are_many, normal_scores
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Outcomes
from auditor.tasks.scores import leanings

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
    view: View


class _InView(NamedTuple):
    """The search of one view."""

    prepared: Prepared
    appearance: Appearance
    describer: Describer
    ties: ClassConfounds
    merged: Merged
    since: Since | None
    found: list[Found]
    cleared: list[str]
    smallest_growth: float | None

    def forbidden(self, name: str, found: list[Found]) -> ConceptTest:
        own = [one for one in found if one.finding.view == self.prepared.view.name]
        return measure_forbidden(name, self.describer, self.ties, own, self.since)


def run(
    problem: Problem,
    spec: Spec,
    inputs: Inputs,
    previous: PreviousAudit | None,
    appearance: Appearance,
    subject: Subject,
    stand_ins: StandIns,
    gallery: Gallery,
    groupings: Groupings,
    attention: Attention,
    mining: Mining,
    pairs: Pairs | None,
    keywords: Named | None,
) -> Searched:
    def in_view(view: View, own: Problem, seen: Appearance) -> _InView:
        prepared = prepare(own, spec, inputs, previous, seen, stand_ins, keywords, pairs, view)
        found, merged, describer, ties = search(prepared, spec, previous, seen, subject, stand_ins)
        since, growth, alpha = None, None, spec.search.alpha * view.share
        if pairs:
            since = Since.paired(describer, pairs)
            found, growth = since.search(found, prepared.scan, prepared.outputs, alpha)
            found = with_lasting_ids(found, _earlier(previous))
        found, cleared = follow_up(found, describer, previous, problem.data.summary.digest)
        found = [since.of(one) for one in found] if since else found
        return _InView(prepared, seen, describer, ties, merged, since, found, cleared, growth)

    views = {each[0].name: in_view(*each) for each in views_of(problem, appearance)}
    each, tolerance = views.values(), views["own"].describer.tolerance
    classes, numbered = views["own"].prepared.classes, views["own"].prepared.outcomes
    outcomes = numbered if problem.is_one_sided else problem.outcomes
    found = [
        replace(one, class_index=problem.classes.index(one.finding.class_))
        for own in each
        for one in own.found
    ]
    found = with_shares(
        problem, spec, Scores(appearance, inputs.concept_examples, stand_ins), found
    )
    fewest, groups = spec.groups.min_size, groupings.every
    found = [with_advice(one, outcomes, problem.classes, groups, fewest) for one in found]
    found.sort(key=lambda one: one.finding.rank)
    namers = {
        name: (
            namer := own.describer.namer,
            [
                column
                for concept in _forbidden(spec)
                for column in forbidden_columns(concept, namer.candidates, own.prepared.view)
            ],
        )
        for name, own in views.items()
    }
    found = with_parts(found, outcomes, namers, tolerance)
    thin = [classes[c] for c, n in enumerate(numbered.class_units) if 0 < n < HANDFUL]
    items = [item for own in each for item in own.prepared.candidates.items]
    columns = (item.name.split(" = ")[0] for item in items if item.exact)
    critical: dict[Source, float] = {}
    for own in each:
        for source, z in own.prepared.scan.critical(
            spec.search.alpha * own.prepared.view.share
        ).items():
            critical[source] = max(z, critical.get(source, z))
    growths = [own.smallest_growth for own in each]
    gaps = [*_gaps(problem, thin, complete=all(own.merged.complete for own in each))]
    gaps += _displaced(problem, attention, mining) if spec.wants("keywords") else []
    summary = Search(
        alpha=spec.search.alpha,
        permutations=min(own.prepared.scan.permutations for own in each),
        tolerance=tolerance,
        concepts_tried=Counter(item.source for item in items),
        small_effects=sum(own.merged.small for own in each),
        columns_tried=list(dict.fromkeys(columns)),
        columns_left_out={k: why for own in each for k, why in own.prepared.left_out.items()},
        thin_classes=thin,
        smallest_detectable_growth=hardest(growths),
        cleared_again=[id_ for own in each for id_ in own.cleared],
        incomplete=" ".join(gaps) or None,
        gaps=gaps,
        forbidden=[
            gravest([own.forbidden(name, found) for own in each]) for name in _forbidden(spec)
        ],
        **search_power(problem, outcomes, critical, tolerance),
    )
    # In the report's order.
    shown = sorted(found, key=lambda f: (f.finding.status == "cleared", f.finding.expected))
    seen = {name: (own.appearance, own.prepared.candidates) for name, own in views.items()}
    with_maps = spec.wants("heatmaps") and (attention == "close" or not problem.is_one_sided)
    return Searched(
        record={"search": summary, "findings": [one.finding for one in found]},
        evidence={
            "findings": show(problem, seen, gallery, shown[:_MOST_ILLUSTRATED], with_maps=with_maps)
        },
        sides={f.finding.id: f.sides for f in found},
        found=found,
        candidates=views["own"].prepared.candidates,
    )


def prepare(
    problem: Problem,
    spec: Spec,
    inputs: Inputs,
    previous: PreviousAudit | None,
    appearance: Appearance,
    stand_ins: StandIns,
    keywords: Named | None,
    pairs: Pairs | None = None,
    view: View = ONLY_VIEW,
) -> Prepared:
    order = np.array(sorted(range(len(problem.classes)), key=problem.classes.__getitem__))
    order = np.sort(order) if view.words else order  # The failure stays first.
    classes, places, own = [problem.classes[c] for c in order], order.argsort(), problem.outcomes
    outcomes = Outcomes(places[own.labels], places[own.predictions], own.units, bool(view.words))
    reader = appearance.reader
    earlier = [finding for finding in _earlier(previous) if finding.view == view.name]
    keys = [f.pattern.key for f in earlier if f.pattern and f.pattern.source == "metadata"]
    values, left_out = searched_values(problem, spec, stand_ins, keys)
    forbidden = [
        Term(w, "user")
        for name in _forbidden(spec)
        if (w := forbidden_word(name, view)) is not None
    ]
    examples, said = inputs.concept_examples, keywords.pool if keywords else []
    captioned = np.isin(np.arange(len(own.labels)), list(keywords.captions) if keywords else [])
    if previous and inputs.earlier_answers:
        said = [*said, *inputs.earlier_answers.words(problem.name or "", classes)]
    if pairs:  # The two models' outputs are alike, so that audit's exemplars stand out here too.
        captioned[pairs.rows] |= pairs.earlier.captioned[pairs.earlier_rows]
    if view.words:  # The captions are of boxes, and the others in an image fail along with them.
        said, captioned = said * (view.name == "own"), np.isin(own.units, own.units[captioned])
    candidates = propose(
        embeddings=appearance.embeddings,
        measures=appearance.measures,
        labels=outcomes.labels,
        reader=reader,
        values=values,
        vocabulary=[*built_in_terms(), *inputs.terms, *forbidden],
        keywords=[word for word in said if not is_withheld(word)],
        examples={normal_form(name): reader.examples(files) for name, files in examples.items()},
        earlier=earlier,
        view=view,
    )
    words = np.flatnonzero(candidates.of("vocabulary", "captions"))
    restated = np.zeros((len(candidates.items), len(outcomes.classes)), dtype=bool)
    restated[words] = meanings(
        [candidates.items[column].name for column in words],
        [view.words.class_] if view.words else [classes[index] for index in outcomes.classes],
        appearance.instruments.embedder,
    )
    # What raises one of a few classes lowers the others, so their words count for none.
    if not are_many(len(outcomes.classes)):
        restated[restated.any(axis=1)] = True
    odds = leanings(scores=problem.answers.scores, classes=order[outcomes.classes])
    # Single precision keeps equal odds equal, in whatever order the other classes were summed.
    outputs = normal_scores(odds.astype(np.float32, copy=False), outcomes.labels)
    del odds
    scan = Scan(
        candidates=candidates,
        outputs=outputs,
        outcomes=outcomes,
        captioned=captioned,
        seed=spec.seed,
        restated=restated,
        alpha=spec.search.alpha * view.share,
    )
    return Prepared(candidates, outputs, scan, restated, left_out, classes, outcomes, view)


def search(
    prepared: Prepared,
    spec: Spec,
    previous: PreviousAudit | None,
    appearance: Appearance,
    subject: Subject,
    stand_ins: StandIns,
) -> tuple[list[Found], Merged, Describer, ClassConfounds]:
    reader, embedder = appearance.reader, appearance.instruments.embedder
    limits = [rule.max_effect for rule in spec.policy.rules if isinstance(rule, ShortcutsRule)]
    tolerance = min(limits, default=_DEFAULT_TOLERANCE)
    candidates, outputs, scan, restated, _, classes, outcomes, view = prepared

    @cache
    def is_expected(name: str, class_index: int) -> bool:
        listed = spec.expected.get(classes[class_index], [])
        forms = [name, stand_ins.reveal(name)]
        # As words, `site = 1` and `site = 2` are the same. So a column's value must match exactly.
        values = {_value_key(entry) for entry in listed if "=" in entry}
        words = [entry for entry in listed if "=" not in entry]
        return bool(values & set(map(_value_key, forms)) or same_meaning(forms, words, embedder))

    protected = [is_withheld(item.name) and item.kind == "user" for item in candidates.items]
    namer = Namer(
        candidates,
        lambda words: appearance.embeddings @ reader.in_context(subject.text, words).T,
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
        is_listed=lambda name, c: (
            value_form(name) in map(value_form, spec.expected.get(classes[c], []))
        ),
        view=view,
    )
    ties = ClassConfounds(candidates, appearance.embeddings, namer)
    found, merged = find(
        describer,
        outputs=outputs,
        scan=scan,
        alpha=spec.search.alpha * view.share,
        ties=ties,
        anchors=_anchors(reader, spec, {c: classes[c] for c in ties.classes}),
        earlier=_earlier(previous),
    )
    return found, merged, describer, ties


def _value_key(name: str) -> tuple[str, ...]:
    return tuple(value_form(part.strip()) for part in name.split("="))


def _earlier(previous: PreviousAudit | None) -> list[Finding]:
    if previous is None:
        return []
    decided = [kept.finding for kept in previous.decisions if kept.finding]
    return list({finding.id: finding for finding in (*previous.findings, *decided)}.values())


def _forbidden(spec: Spec) -> list[str]:
    rules = [rule for rule in spec.policy.rules if isinstance(rule, ForbiddenRule)]
    return list(dict.fromkeys(concept for rule in rules for concept in rule.concepts))


def _anchors(reader: Reader, spec: Spec, classes: dict[int, str]) -> dict[int, Floats]:
    lists = [[name, *spec.expected.get(name, [])] for name in classes.values()]
    if not lists:
        return {}
    vectors = reader.words([word for words in lists for word in words])
    parts = np.split(vectors, np.cumsum([len(words) for words in lists]))
    return dict(zip(classes, parts, strict=False))


def _gaps(problem: Problem, thin: list[str], *, complete: bool) -> Iterator[str]:
    if np.count_nonzero(problem.outcomes.class_units) < 2 and not problem.is_one_sided:
        yield "All the images are of one class, so the audit saw no answers for other classes."
    if thin:
        yield (
            f"There are too few images to judge {names(thin)}: a class needs "
            f"{counted(HANDFUL, 'independent image')}."
        )
    if not complete:
        yield "The search found as many causes as it can tell apart, and there may be more."


def _displaced(problem: Problem, attention: Attention, mining: Mining) -> Iterator[str]:
    """Otherwise a spec could steer the captions away from a class and lose its findings."""
    is_steered = attention == "close" and mining.spec.focus
    if is_steered and (classes := [problem.classes[index] for index in mining.focus.displaced]):
        yield (
            "The setting `focus` left some classes without captions, so the search did not try the "
            "words that their captions would suggest. Ask the engineer to add "
            f"{names(classes, most=FEW_CLASSES)} to `focus`, or to remove that setting."
        )
    if attention == "displaced":
        yield (
            "The setting `focus` left this label without captions, so the search did not try the "
            "words that they would suggest. Ask the engineer to add the label to `focus`, or to "
            "remove that setting."
        )


def _work(spec: Spec, inputs: Inputs) -> Work:
    is_shipped = spec.instruments.scorer == Instruments().scorer
    scored = len(inputs.data.audit) + most_scored(inputs.data.train)
    return Work(scored=scored, words=0 if is_shipped else len(built_in_terms()))


ANALYSIS = Analysis(
    run,
    sum_up=sum_up,
    instruments=lambda _: ["embedder", "scorer"],
    work=_work,
    is_judged=is_searched,
)
