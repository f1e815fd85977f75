"""Sorting images into a probe's groups."""

import numpy as np

from auditor.analyses.groups.probes import example_scores, why_not_told_apart
from tests.analyses.made_up_search import LABELS, N, word


def told_apart(first_group, rng, labels=LABELS, noise=0.6):
    scores = np.column_stack([word(first_group, rng, noise), word(~first_group, rng, noise)])
    return why_not_told_apart(scores=scores, labels=labels, groups=["f", "m"], classes=["a", "b"])


def test_a_probe_is_assessed_only_when_it_tells_real_groups_apart():
    rng = np.random.default_rng(0)
    assert told_apart(rng.random(N) < 0.3, rng) is None
    assert "one group" in told_apart(np.ones(N, bool), rng)
    noise = rng.normal(2, 0.3, (N, 2))
    assert "cannot tell" in why_not_told_apart(
        scores=noise, labels=LABELS, groups="fm", classes="ab"
    )
    many = np.repeat([0, 1], 5000)
    assert "mistakes" in told_apart(many == 1, rng, labels=many, noise=1.2)


def test_example_groups_sort_by_centroid_unless_they_look_alike():
    rng = np.random.default_rng(0)
    mark, marked = 4 * np.eye(30)[0], rng.random(200) < 0.5
    images = rng.normal(size=(200, 30)) + np.outer(marked, mark)
    plain, other = rng.normal(size=(2, 20, 30))
    scores = example_scores(embeddings=images, examples=[plain, other + mark])
    assert (scores.argmax(axis=1) == marked).mean() > 0.9
    assert example_scores(embeddings=images, examples=[plain, other]) is None
