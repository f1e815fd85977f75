"""Whether the captioner knows such images. It calls an ultrasound scan a river or a face."""

from collections.abc import Sequence

import numpy as np

from auditor.arrays import Bools
from auditor.instruments.images import ImageFile
from auditor.instruments.scorer import Scorer
from auditor.instruments.subject import nearest_kinds

_NEARLY_ALL = 0.9


def fitting_captions(scorer: Scorer, files: Sequence[ImageFile], captions: Sequence[str]) -> Bools:
    """A caption fits if it describes its image better than the bare kind of image does.

    A false one can pass by a likeness, so none counts unless nearly all pass. Everyday photos
    are what the captioner was trained on, and theirs are not checked.
    """
    vectors = scorer.embed_images(files)
    to_beat, is_photo = nearest_kinds(scorer, vectors)
    if is_photo.mean() > 1 / 2:
        return np.ones(len(files), dtype=bool)
    fits: Bools = (vectors * scorer.embed_texts(captions)).sum(axis=1) >= to_beat
    return fits if fits.mean() >= _NEARLY_ALL else np.zeros_like(fits)
