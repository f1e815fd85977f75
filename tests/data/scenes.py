"""Made-up pictures with the structure of real ones."""

import numpy as np
from PIL import Image
from scipy import ndimage


def scene(seed, side=160):
    """Detail at every scale, as in a photo."""
    rng = np.random.default_rng(seed)
    layers = (ndimage.gaussian_filter(rng.normal(size=(side, side)), s) * s for s in (1, 3, 8))
    return _picture(128 + 70 * sum(layers))


def part(seed, side=160):
    """One of a production line's parts, which share all but a faint grain."""
    rng = np.random.default_rng(seed)
    design = np.full((side, side), 120.0)
    design[30:36] = design[90:96] = design[:, :8] = 20
    grain = ndimage.gaussian_filter(rng.normal(0, 25, design.shape), 2.5)
    return _picture(ndimage.gaussian_filter(design, 1) + grain)


def _picture(values):
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))
