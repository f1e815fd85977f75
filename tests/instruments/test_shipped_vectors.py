import numpy as np
import pytest

from auditor.instruments.scorer import Scorer
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.shipped_vectors import FILE, shipped_vectors
from auditor.instruments.source import Source
from auditor.runtime.cache import Cache
from tests.shipped_vectors import SENTENCES, full_precision_scorer

with np.load(FILE) as file:
    REVISION = str(file["revision"])


def test_they_are_of_todays_sentences():
    assert list(shipped_vectors(REVISION)) == SENTENCES, "Run `make vectors`."


@pytest.mark.real_models
def test_they_are_what_the_default_scorer_gives():
    network, sentences = full_precision_scorer(), SENTENCES[:: len(SENTENCES) // 16]
    assert network.source.revision == REVISION, "Run `make vectors`."
    shipped = np.stack([shipped_vectors(REVISION)[sentence] for sentence in sentences])
    np.testing.assert_allclose(shipped, network.texts(sentences), atol=5e-4)


@pytest.mark.parametrize("revision", [REVISION, "another"])
def test_only_that_revision_uses_them_and_other_texts_keep_their_places(
    tmp_path, monkeypatch, revision
):
    def by_length(_, texts):
        return np.eye(768, dtype=np.float32)[[len(text) for text in texts]]

    monkeypatch.setattr(ScorerNetwork, "texts", by_length)
    source = Source("scorer", "any", tmp_path, revision, "float32", "test")
    texts = ["a long one of our own", SENTENCES[0], "ours", SENTENCES[1], "ours"]
    wanted = by_length(None, texts)
    if revision == REVISION:
        wanted[[1, 3]] = [shipped_vectors(REVISION)[text] for text in SENTENCES[:2]]
    assert np.array_equal(Scorer(source, Cache(tmp_path)).embed_texts(texts), wanted)
