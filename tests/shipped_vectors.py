"""Writes the vectors that ship with the package: `make vectors`."""

import numpy as np

from auditor.instruments.reader import vocabulary_sentences
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.shipped_vectors import FILE
from auditor.instruments.source import Source
from auditor.instruments.subject import kind_sentences
from auditor.spec.settings import Instruments

SENTENCES = sorted({*vocabulary_sentences(), *kind_sentences()})


def full_precision_scorer():
    name = Instruments().scorer
    return ScorerNetwork(Source.find(role="scorer", name=name, dtype="float32", where=name))


if __name__ == "__main__":
    network = full_precision_scorer()
    vectors = network.texts(SENTENCES).astype(np.float16)
    np.savez_compressed(
        FILE, revision=network.source.revision, sentences=SENTENCES, vectors=vectors
    )
