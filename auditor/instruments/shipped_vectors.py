"""The default scorer's vectors for the sentences that every audit needs, worked out beforehand."""

from functools import cache
from pathlib import Path

import numpy as np

from auditor.arrays import Floats

FILE = Path(__file__).with_suffix(".npz")


@cache
def shipped_vectors(revision: str) -> dict[str, Floats]:
    """Return unit vectors by sentence. Any other revision of the scorer has none."""
    with np.load(FILE) as file:
        if file["revision"] != revision:
            return {}
        vectors = file["vectors"].astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return dict(zip(file["sentences"].tolist(), vectors, strict=True))
