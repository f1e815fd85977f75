"""Which word names a finding, where the vocabulary and the captions both offer some."""

import numpy as np
import pytest

from auditor.analyses.shortcuts.candidates import Candidate, Candidates
from auditor.analyses.shortcuts.naming import Namer
from auditor.analyses.shortcuts.presence import Split

MEANINGS = {"cat": 0, "tabby": 0, "curious": 1, "ruler": 2, "bagel": 3}


def name_of(vocabulary, captions):
    """Each word comes with how much better it fits the images that have the thing."""
    rng = np.random.default_rng(0)
    shown, lifts = np.arange(80) % 2 == 0, captions | vocabulary
    items = [
        Candidate(word, "vocabulary", "animals", in_captions=word in captions)
        if word in vocabulary
        else Candidate(word, "captions")
        for word in lifts
    ]
    candidates = Candidates(
        items,
        scores=4.0 * shown[:, None] + rng.normal(0, 0.1, (80, len(items))),
        vectors=np.eye(8)[[MEANINGS[word] for word in lifts]],
        labels=np.zeros(80, int),
    )

    def in_context(words):
        return np.outer(shown, [lifts[word] for word in words])

    namer = Namer(candidates, in_context, "everyday", unfit=np.zeros(len(items), bool))
    checked = namer.names(Split(shown, ~shown, 10.0)).checked
    return items[checked[0]].name if checked else None


@pytest.mark.parametrize(
    ("vocabulary", "captions", "name"),
    [
        ({"cat": 2.5}, {"tabby": 3.2, "curious": 2.7}, "cat"),
        ({"cat": 2.5}, {"cat": 2.5, "curious": 2.7}, "cat"),
        ({"cat": 2.7}, {"cat": 2.7, "curious": 2.5}, "cat"),
        ({"cat": 2.5}, {"ruler": 2.7}, None),
        ({"cat": 2.7}, {"ruler": 2.5}, None),
        ({"cat": 2.0}, {"cat": 2.0, "ruler": 3.5}, "ruler"),
        ({"cat": 2.7, "bagel": 2.5}, {"cat": 2.7}, None),
    ],
)
def test_a_word_that_both_offer_settles_a_near_tie_with_other_caption_words(
    vocabulary, captions, name
):
    assert name_of(vocabulary, captions) == name
