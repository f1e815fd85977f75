"""A pass over texts."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Floats
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass


def run_on_texts(work: Pass, texts: Sequence[str], cache: Cache) -> Floats:
    """Texts of like length share a batch, so that little of it is padding."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    by_length = [texts[position] for position in order]
    (vectors,) = cache.run(work, by_length, keys=by_length)
    return vectors[np.argsort(order)]
