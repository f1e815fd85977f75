"""The whole search on made-up vectors. Each word is one feature, so its score is that feature."""

from types import SimpleNamespace

import numpy as np

from auditor.analyses.shortcuts.class_confounds import ClassConfounds
from auditor.analyses.shortcuts.findings import Describer
from auditor.analyses.shortcuts.forbidden import measure_forbidden
from auditor.analyses.shortcuts.metadata import Value
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.propose import propose
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.search import find
from auditor.instruments.pixels import MEASURES
from auditor.instruments.vocabulary import Term
from auditor.stats.within_classes import normal_scores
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
    outcomes = Outcomes(labels, scores.argmax(axis=1), more.get("units", np.arange(len(labels))))

    def directions(words):
        return np.eye(len(names))[[names.index(word) for word in words]]

    measures = np.tile([usual for usual, _ in MEASURES.values()], (len(labels), 1))
    for name, steps in more.get("measures", {}).items():
        measures[:, list(MEASURES).index(name)] += steps * MEASURES[name][1]
    kinds = more.get("kinds", {})
    candidates = propose(
        embeddings=embeddings,
        measures=measures,
        labels=labels,
        reader=SimpleNamespace(scorer_name="made up", words=directions),
        values=[Value(k, *k.split(" = "), v, ~v) for k, v in more.get("values", {}).items()],
        vocabulary=[Term(n, kinds.get(n, "")) for n in names if n[0] != "_" and n != "said"],
        keywords=[name for name in names if name == "said"],
        examples={},
        earlier=earlier,
    )
    outputs = normal_scores(scores[:, outcomes.classes], labels)
    restated = np.zeros((len(candidates.items), len(outcomes.classes)), bool)
    for name, class_index in more.get("restates", {}).items():
        restated[candidates.column(name), class_index] = True
    scan = Scan(
        candidates=candidates,
        outputs=outputs,
        outcomes=outcomes,
        captioned=more.get("captioned", np.zeros(len(labels), bool)),
        seed=0,
        restated=restated,
    )
    unseen = more.get("unseen", ())
    namer = Namer(
        candidates,
        lambda words: embeddings @ directions(words).T * [word not in unseen for word in words],
        more.get("field", "everyday"),
        unfit=restated.all(axis=1),
    )
    describer = Describer(
        candidates=candidates,
        outcomes=outcomes,
        namer=namer,
        classes=[f"class {index}" for index in range(scores.shape[1])],
        subject="a photo",
        scorer="made up",
        tolerance=tolerance,
        least=0.05,
        is_expected=lambda name, _: name in expected,
    )
    ties = ClassConfounds(candidates, embeddings, namer)
    own_words = more.get("own_words", {})
    anchors = {c: directions([own_words.get(c, "junk0"), *expected]) for c in ties.classes}
    found, _ = find(
        describer,
        outputs=outputs,
        scan=scan,
        alpha=0.05,
        ties=ties,
        anchors=anchors,
        earlier=earlier,
    )
    return SimpleNamespace(
        found=found,
        findings=[one.finding for one in found],
        named={one.finding.concept: one.finding for one in found},
        forbidden=lambda name: measure_forbidden(name, describer, ties, found),
    )
