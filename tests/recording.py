"""The real scorer's vectors for the tests' own pictures and words, stored to save minutes.

What the file lacks is computed by the real scorer, so new words or pictures make the tests slower
and never wrong. `make recording` writes it afresh. `instruments/test_networks.py` checks it
against the live scorer.
"""

import hashlib
from pathlib import Path

import numpy as np

from auditor.instruments.embedder import TextNetwork
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.record.digests import digest_file
from auditor.training.head import Backbone

FILE = Path(__file__).with_name("recording.npz")
STORED = ("texts", "images")


def picture_key(pixels):
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:16]


def read():
    """Return the vectors by key, for texts and for images."""
    with np.load(FILE) as file:
        return {
            kind: dict(zip(file[f"{kind}_keys"].tolist(), _unit(file[kind]), strict=True))
            for kind in STORED
        }


def _unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


class Replay:
    """Answers for the default networks, and runs each on an input at most once in a process."""

    def __init__(self, stored):
        self._known = {kind: dict(vectors) for kind, vectors in stored.items()}
        self._networks = {}

    def install(self, monkeypatch):
        for owner, method, kind, key in (
            (ScorerNetwork, "texts", "texts", str),
            (ScorerNetwork, "images", "images", picture_key),
            (ScorerNetwork, "patches", "patches", picture_key),
            (TextNetwork, "texts", "sentences", str),
            (Backbone, "_forward", "features", digest_file),
        ):
            monkeypatch.setattr(owner, method, self._answer(getattr(owner, method), kind, key))

    def _answer(self, compute, kind, key_of):
        known = self._known.setdefault(kind, {})

        def answer(network, inputs):
            keys = list(map(key_of, inputs))
            pairs = zip(keys, inputs, strict=True)
            if lacking := {key: given for key, given in pairs if key not in known}:
                loaded = self._networks.setdefault(type(network), network)
                known.update(zip(lacking, compute(loaded, list(lacking.values())), strict=True))
            return np.stack([known[key] for key in keys])

        return answer

    def write(self):
        """One byte a number, which moves a vector about as far as bfloat16 does."""
        arrays = {}
        for kind in STORED:
            keys = sorted(self._known[kind])
            rows = np.stack([self._known[kind][key] for key in keys])
            rows = np.rint(127 * rows / abs(rows).max(axis=1, keepdims=True))
            arrays |= {f"{kind}_keys": np.array(keys), kind: rows.astype(np.int8)}
        np.savez_compressed(FILE, **arrays)
