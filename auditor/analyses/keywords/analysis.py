"""Names what the model has learned of each class: captions, keywords and their threshold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work, is_searched
from auditor.analyses.keywords.caption_fit import fitting_captions
from auditor.analyses.keywords.null import null_maxima
from auditor.analyses.keywords.ranking import (
    Captions,
    learned_embeddings,
    score_keywords,
    similarities,
)
from auditor.analyses.keywords.retrained_null import retrained_maxima
from auditor.analyses.shared.exemplars import ONE_CLASS, Exemplars, expected_exemplars
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.mining import Mining
from auditor.analyses.shared.protected_words import is_withheld
from auditor.analyses.shared.summing_up import summed
from auditor.analyses.shared.words import Role, content_words, mentions, roles, same_meaning, stems
from auditor.arrays import Floats, Ints
from auditor.instruments.embedder import Embedder
from auditor.instruments.instruments import Instruments
from auditor.record.naming import (
    WITHHELD,
    ClassNaming,
    Keyword,
    KeywordScreen,
    Naming,
    ThresholdSource,
)
from auditor.record.phrases import plural_of
from auditor.spec.rules import KeywordsRule
from auditor.spec.schema import Spec
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Classified

_FEWEST_LISTED = 30
# Later digits depend on which texts shared a batch, and so on what the cache already held.
_DECIMALS = 4
_COMPANION = "It is described because `focus` leaves no other class to compare with."


@dataclass(frozen=True)
class Named(Result):
    captions: dict[int, str]
    """By row of `Mining.images`, for the exemplars. Empty for a caption that does not fit."""
    pool: list[str]
    flagged: dict[int, list[str]]
    """Each class's flagged words that do not restate a class, none of them withheld yet."""


def name_classes(
    problem: Problem, spec: Spec, mining: Mining, instruments: Instruments, gallery: Gallery
) -> Named:
    settings, images, exemplars = spec.naming, mining.images, mining.exemplars
    captioner, embedder = instruments.captioner, instruments.embedder
    shown = np.concatenate([chosen.rows for chosen in exemplars.values()])
    comparable = len(exemplars) > 1
    rows = np.union1d(shown, _spare_rows(images, exemplars, spec) if comparable else shown)
    texts = captioner.caption([images.files[row] for row in rows])
    captions = _embed(embedder, texts)
    local = [chosen.within(rows) for chosen in exemplars.values()]
    pool, scores = score_keywords(exemplars=local, captions=captions, f_min=settings.f_min)
    by_row = {int(row): text for row, text in zip(rows, texts, strict=True) if row in shown}
    files = [images.files[row] for row in by_row]
    fits = fitting_captions(instruments.scorer, files, [*by_row.values()])
    by_row = {row: by_row[row] if fit else "" for row, fit in zip(by_row, fits, strict=True)}
    if not fits.any():
        plain = gallery.exemplars(images, exemplars, captions={}, maps={})
        return Named(
            evidence={"classes": plain},
            not_assessed=(
                "The helper model that writes captions does not know this kind of image: too "
                "many of its captions do not fit their images. The report therefore shows no "
                "captions or keywords."
            ),
            code="unknown_images",
            captions=by_row,
            pool=pool,
            flagged={},
        )

    maxima: list[list[float]] = [[] for _ in exemplars]
    if settings.null_draws and comparable:
        maxima = null_maxima(
            latents=mining.latents_of(images),
            labels=images.kinds,
            captioned=rows,
            captions=captions,
            classes=list(exemplars),
            k=settings.k,
            f_min=settings.f_min,
            draws=settings.null_draws,
            seed=spec.seed,
        )
    sources: list[ThresholdSource] = ["null" if draws else "t_sim" for draws in maxima]
    if settings.retrained_nulls and comparable:
        again = retrained_maxima(
            mining, [*exemplars], lambda f: _embed(embedder, captioner.caption(f))
        )
        for column, draws in enumerate(again):
            if draws:
                maxima[column], sources[column] = draws, "retrained"
    thresholds = np.array([np.median(draws) if draws else settings.t_sim for draws in maxima])

    present = [problem.classes[position] for position in np.unique(images.labels)]
    present = [problem.readout.class_] if problem.is_one_sided else present
    restated = same_meaning(pool, present, embedder)
    focus, named, flagged = mining.focus, {}, {}
    for column, (position, chosen) in enumerate(exemplars.items() if comparable else ()):
        name = problem.classes[position]
        expected = spec.expected.get(name, [])
        role = roles(pool, restated=restated, expected=expected, embedder=embedder)
        ranked = sorted(zip(pool, scores[:, column], strict=True), key=lambda pair: -pair[1])
        above = [word for word, score in ranked if score >= thresholds[column]]
        flagged[position] = [word for word in above if word not in restated]
        named[position] = ClassNaming(
            name=name,
            threshold=round(float(thresholds[column]), _DECIMALS),
            threshold_source=sources[column],
            null_maxima=[round(score, _DECIMALS) for score in maxima[column]],
            keywords=[
                _keyword(word, score, flagged=word in above, role=role[word])
                for word, score in ranked[: max(_FEWEST_LISTED, len(above))]
            ],
            correct_exemplars=len(chosen.correct),
            misclassified_exemplars=len(chosen.misclassified),
            notes=[
                *([_COMPANION] if position == focus.companion else []),
                *_notes(chosen, problem, settings.k),
                *([] if pool else ["No word is used by enough captions to be a keyword."]),
            ],
        )

    learned = learned_embeddings(exemplars=local, vectors=captions.vectors)
    limits = dict(zip((problem.classes[p] for p in exemplars), thresholds, strict=True))
    summary = Naming(
        k=settings.k,
        f_min=settings.f_min,
        t_sim=settings.t_sim,
        prompt=settings.prompt,
        null_draws=settings.null_draws,
        retrained_nulls=settings.retrained_nulls,
        captions=len(rows),
        pool_size=len(pool),
        latent_space="scorer" if images.latents is None else "model",
        withheld=sum(is_withheld(word) for word in pool if word not in restated),
        screens=_screens(_rules(spec), embedder, [*by_row.values()], learned, limits)
        if comparable
        else [],
    )
    classes = [named.get(index) or _unnamed(index, mining) for index in range(len(problem.classes))]
    pictures = gallery.exemplars(images, exemplars, captions=by_row, maps={})
    return Named(
        record={"naming": summary, "classes": classes},
        evidence={"classes": pictures},
        not_assessed=None if comparable else ONE_CLASS,
        captions=by_row,
        pool=pool,
        flagged=flagged,
    )


def _rules(spec: Spec) -> list[KeywordsRule]:
    return [rule for rule in spec.policy.rules if isinstance(rule, KeywordsRule)]


def _wants_spares(spec: Spec) -> bool:
    """They take half as many captions again, and move a threshold by up to about 0.03. That is
    worth it only where a rule depends on the threshold."""
    return bool(spec.naming.null_draws and _rules(spec))


def _spare_rows(images: Classified, classes: Iterable[int], spec: Spec) -> Ints:
    """More images for the null to choose from. They do not depend on the model, so the next
    version of it reuses their captions."""
    rows: list[int] = []
    for position in classes if _wants_spares(spec) else ():
        members = np.flatnonzero(images.kinds == position).tolist()
        rows += sorted(members, key=lambda row: images.files[row].digest)[: spec.naming.k]
    return np.array(rows, dtype=int)


def _embed(embedder: Embedder, texts: Sequence[str]) -> Captions:
    words = [content_words(text) for text in texts]
    vocabulary = sorted(frozenset().union(*words))
    vectors = embedder.embed([*texts, *vocabulary])
    word_vectors = dict(zip(vocabulary, vectors[len(texts) :], strict=True))
    return Captions(words=words, vectors=vectors[: len(texts)], word_vectors=word_vectors)


def _keyword(word: str, score: float, *, flagged: bool, role: Role) -> Keyword:
    withheld = role != "class" and is_withheld(word)
    return Keyword(
        word=WITHHELD if withheld else word,
        score=round(float(score), _DECIMALS),
        flagged=flagged,
        role=role,
        withheld=withheld,
    )


def _notes(chosen: Exemplars, problem: Problem, k: int) -> list[str]:
    if problem.is_one_sided:
        cases, count = plural_of(problem.readout.case), len(chosen.rows)
        return [f"The audit aims for {k} different {cases}, and had only {count}."] * (count < k)
    notes = []
    if not len(chosen.misclassified):
        notes.append(
            "The model never gave this answer by mistake, so the keywords come only from images "
            "that it got right. They may describe the class itself more than a shortcut."
        )
    elif len(chosen.misclassified) < k:
        notes.append(
            f"The audit aims for {k} images that were given this answer by mistake. It had only "
            f"{len(chosen.misclassified)}, and used them all."
        )
    if not len(chosen.correct):
        notes.append("The model got no image of this class right.")
    elif len(chosen.correct) < k:
        notes.append(
            f"The audit aims for {k} different images of this class that the model gets right. It "
            f"had only {len(chosen.correct)}, and used them all."
        )
    return notes


def _unnamed(position: int, mining: Mining) -> ClassNaming:
    exemplars, focus = mining.exemplars, mining.focus
    if mining.problem.is_one_sided:
        note = (
            "The model fails on every case, so there are no successes to compare the failures with."
        )
    elif position in exemplars:
        note = "The model predicts no other class, so there is nothing to compare this one with."
    elif position in focus.passed_over and mining.spec.focus:
        note = "The audit's settings (the spec) name other classes under `focus`."
    elif position in focus.passed_over:
        note = (
            f"The audit describes only the {FEW_CLASSES} classes that the model confuses most, "
            "unless its settings name others under `focus`."
        )
    elif position not in mining.images.labels:
        note = "The data has no images of such a class."
    else:
        note = "The model never gives such a class as its answer."
    chosen = exemplars.get(position)
    return ClassNaming(
        name=mining.problem.classes[position],
        threshold=None,
        threshold_source=None,
        null_maxima=[],
        keywords=[],
        correct_exemplars=len(chosen.correct) if chosen else 0,
        misclassified_exemplars=len(chosen.misclassified) if chosen else 0,
        notes=[note],
        passed_over=position in focus.passed_over,
    )


def _screens(
    rules: list[KeywordsRule],
    embedder: Embedder,
    captions: Sequence[str],
    learned: Floats,
    thresholds: Mapping[str, float],
) -> list[KeywordScreen]:
    """Score each concept of a `keywords` rule, even one too rare for the pool, in all its forms."""
    used = frozenset().union(*map(content_words, captions))
    screens = []
    for concept in dict.fromkeys(concept for rule in rules for concept in rule.concepts):
        count = sum(mentions(text=caption, phrase=concept) for caption in captions)
        forms = [concept, *sorted(word for word in used if stems(word) == stems(concept))]
        best = similarities(vectors=embedder.embed(forms), learned=learned).max(axis=0)
        above = [
            name for name, score in zip(thresholds, best, strict=True) if score >= thresholds[name]
        ]
        screens.append(
            KeywordScreen(
                concept=concept,
                mentions=count,
                score=round(float(best.max()), _DECIMALS) if count else None,
                flagged_for=above if count else [],
            )
        )
    return screens


def _work(spec: Spec, inputs: Inputs) -> Work:
    cases, train = inputs.data.audit, len(inputs.data.train or ())
    wanted = expected_exemplars(spec, cases.labels) * (1.5 if _wants_spares(spec) else 1)
    captioned = min(len(cases) + train, int(wanted))
    return Work(classified=train, captioned=captioned, scored=captioned)


def _is_judged(checks: set[str], inputs: Inputs) -> bool:
    """Captions also suggest words to the search, but an earlier audit's words will do."""
    has_words = inputs.earlier_answers is not None and inputs.earlier_answers.has_words
    return "keywords" in checks or (is_searched(checks, inputs) and not has_words)


ANALYSIS = Analysis(
    name_classes,
    instruments=lambda _: ["captioner", "embedder", "scorer"],
    work=_work,
    needs_attention=True,
    is_judged=_is_judged,
    sum_up=lambda each: {
        "naming": summed([own.naming for own in each.values()], "captions", "withheld", "screens")
    },
)
