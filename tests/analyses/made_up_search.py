"""The whole search on made-up vectors. Each word is one feature, so its score is that feature."""

from types import SimpleNamespace
from unittest import mock

import numpy as np
from scipy.special import log_softmax

from auditor.analyses.shortcuts import analysis
from auditor.analyses.shortcuts.forbidden import measure_forbidden
from auditor.analyses.shortcuts.metadata import Value
from auditor.instruments.pixels import MEASURES
from auditor.instruments.subject import Subject
from auditor.instruments.vocabulary import Term
from auditor.spec.rules import ShortcutsRule
from auditor.tasks.outcomes import Outcomes

N = 600
LABELS = np.repeat([0, 1], N // 2)


def word(present, rng, noise=0.4):
    return 3 * present + rng.normal(0, noise, len(present))


def sound_model(rng, labels=LABELS):
    return 2.6 * (labels - 0.5) + rng.normal(size=len(labels))


def search(features, leaning, *, labels=LABELS, expected=(), tolerance=0.2, earlier=(), **more):
    """`leaning` is the log-odds of class 1, or a column of scores for each class.

    A feature whose name starts with _ has no word, and the captions suggest the word `said`.
    """
    rng = np.random.default_rng(0)
    features = features | {f"junk{i}": rng.normal(0, 0.4, len(labels)) for i in range(20)}
    names, embeddings = [*features], np.column_stack([*features.values()]).astype(np.float32)
    scores = np.column_stack([-leaning, leaning]) if leaning.ndim == 1 else leaning
    classes = [f"class {index}" for index in range(scores.shape[1])]
    own_words = {name: more.get("own_words", {}).get(c, "junk0") for c, name in enumerate(classes)}
    synonyms = {word: classes[c] for word, c in more.get("restates", {}).items()}

    def directions(words):
        return np.eye(len(names))[[names.index(own_words.get(word, word)) for word in words]]

    def in_context(_, words):
        return directions(words) * np.c_[[word not in more.get("unseen", ()) for word in words]]

    def meanings(words):
        known = [*names, *classes, *expected]
        return np.array([[synonyms.get(w, w) == k for k in known] for w in words], dtype=float)

    measures = np.tile([usual for usual, _ in MEASURES.values()], (len(labels), 1))
    for name, steps in more.get("measures", {}).items():
        measures[:, list(MEASURES).index(name)] += steps * MEASURES[name][1]
    appearance = SimpleNamespace(
        embeddings=embeddings,
        measures=measures,
        reader=SimpleNamespace(scorer_name="made up", words=directions, in_context=in_context),
        instruments=SimpleNamespace(embedder=SimpleNamespace(embed=meanings)),
    )
    problem = SimpleNamespace(
        classes=classes,
        outcomes=Outcomes(labels, scores.argmax(axis=1), more.get("units", np.arange(len(labels)))),
        answers=SimpleNamespace(scores=log_softmax(scores, axis=1)),
    )
    rule = ShortcutsRule(id="shortcuts", check="shortcuts", max_effect=tolerance)
    spec = SimpleNamespace(
        policy=SimpleNamespace(rules=[rule]),
        search=SimpleNamespace(alpha=0.05),
        expected=dict.fromkeys(classes, expected),
        seed=0,
    )
    kinds = more.get("kinds", {})
    terms = [Term(n, kinds.get(n, "")) for n in names if n[0] != "_" and n != "said"]
    values = [Value(k, *k.split(" = "), v, ~v) for k, v in more.get("values", {}).items()]
    keywords = SimpleNamespace(
        pool=[name for name in names if name == "said"],
        captions=np.flatnonzero(more.get("captioned", [])),
    )
    inputs = SimpleNamespace(terms=[], concept_examples={}, earlier_answers=None)
    previous = SimpleNamespace(findings=earlier, decisions=[])
    stand_ins = SimpleNamespace(reveal=str)
    with mock.patch.multiple(
        analysis, built_in_terms=lambda: terms, searched_values=lambda *_: (values, {})
    ):
        prepared = analysis.prepare(
            problem, spec, inputs, previous, appearance, stand_ins, keywords
        )
    subject = Subject("a photo", False, more.get("field", "everyday"))
    found, _, describer, ties = analysis.search(
        prepared, spec, previous, appearance, subject, stand_ins
    )
    return SimpleNamespace(
        found=found,
        findings=[one.finding for one in found],
        named={one.finding.concept: one.finding for one in found},
        forbidden=lambda name: measure_forbidden(name, describer, ties, found),
    )
