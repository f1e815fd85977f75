"""Ways in which images of one class differ, found without words and without the model."""

import base64
import warnings

import numpy as np

from auditor.analyses.shortcuts.thresholds import FEWEST_UNITS, HANDFUL, PATTERN_COUNTS
from auditor.arrays import Floats, Ints
from auditor.stats.within_classes import FEW_CLASSES, centre, class_rows

_MOST_FITTED, _MOST_STEPS = 20_000, 50


def find_patterns(
    embeddings: Floats, labels: Ints, counts: tuple[int, ...] = PATTERN_COUNTS
) -> Floats:
    """Return patterns by features: the independent components of the scorer's image vectors, less
    their class's mean. Each one's scores have a spread of 1, with the longer tail on top."""
    from threadpoolctl import threadpool_limits

    # ICA magnifies rounding, which depends on the number of threads. The findings must not.
    with threadpool_limits(1, user_api="blas"):
        return _components(embeddings, labels, counts)


def _components(embeddings: Floats, labels: Ints, counts: tuple[int, ...]) -> Floats:
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    centred = centre(embeddings, labels).astype(np.float64)
    # In an order of their own, so that sorting the table changes nothing.
    centred = centred[np.lexsort(centred.T[:3])][:: len(centred) // _MOST_FITTED + 1]
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    most = min(int((variances > 1e-6 * variances[0] + 1e-9).sum()), len(centred) // FEWEST_UNITS)
    found = [np.zeros((0, len(axes)))]
    for count in sorted({min(count, most) for count in counts} - {0}):
        whitening = axes[:, :count] / np.sqrt(variances[:count] / len(centred))
        whitening *= np.sign(whitening[np.abs(whitening).argmax(axis=0), range(count)])
        with warnings.catch_warnings():
            # Components that are all but normal never settle, and any turn of them is as good.
            warnings.simplefilter("ignore", ConvergenceWarning)
            ica = FastICA(whiten=False, w_init=np.eye(count), max_iter=_MOST_STEPS)
            turn = ica.fit(centred @ whitening).components_
        found.append(turn @ whitening.T)
    patterns = np.vstack(found)
    tails = np.where(((centred @ patterns.T) ** 3).sum(axis=0) < 0, -1, 1)
    return np.asarray(patterns * tails[:, None])


def class_directions(embeddings: Floats, labels: Ints) -> Floats:
    """For each of a few classes, the direction in which its images differ from the others.

    Within a class it measures how plain a case an image is, which every sound model follows. As
    one candidate it takes in the many words that each say a little of that.
    """
    rows = {c: own for c, own in class_rows(labels).items() if len(own) >= HANDFUL}
    if not 2 <= len(rows) <= FEW_CLASSES:
        return embeddings[:0]
    centred = centre(embeddings, labels).astype(np.float64)
    spread = centred.T @ centred / len(centred)
    # With few images for so many features, only the broadest ways to vary can be discounted.
    spread += (np.linalg.eigvalsh(spread)[-min(PATTERN_COUNTS[0], len(spread))] + 1e-9) * np.eye(
        len(spread)
    )
    means = np.stack([embeddings[own].mean(axis=0) for own in rows.values()])
    looks = np.linalg.solve(spread, (means - means.mean(axis=0)).T).T
    return np.asarray(looks[: 1 if len(rows) == 2 else None])


def packed(direction: Floats) -> str:
    whole = np.round(127 * direction / max(np.abs(direction).max(), 1e-12))
    return base64.b64encode(whole.astype(np.int8).tobytes()).decode()


def unpacked(text: str) -> Floats:
    return np.frombuffer(base64.b64decode(text), np.int8) / 127
