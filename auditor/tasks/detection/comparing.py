"""What a later detector is compared with: the images' identities, and each class's boxes."""

import json
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from auditor.data.boxes.types import Objects
from auditor.data.dataset import AuditData
from auditor.pairing.boxes import Boxes, Images
from auditor.record.digests import digest_bytes
from auditor.tasks.detection.figures import Shipped


def images_of(data: AuditData, classes: Sequence[str]) -> Images:
    images = data.audit
    truths = (
        digest_bytes(json.dumps([digest, _stated(own, classes)]).encode())
        for digest, own in zip(images.digests, images.objects, strict=True)
    )
    near_copies = np.isin(np.arange(len(images)), [*data.near_copies])
    return Images(_keys(images.digests), _keys(truths), images.units, near_copies)


def boxes_of(shipped: Shipped, images: Callable[[], Images]) -> tuple[Images, Boxes]:
    matches = shipped.matches
    order = np.argsort(-matches.scores, kind="stable")
    return images(), Boxes(
        images=matches.boxes.images[order].astype(np.int32),
        ships=matches.scores[order] >= shipped.threshold,
        hits=matches.hits[:, order],
        counted=matches.counted[:, order],
        objects=matches.objects.images.astype(np.int32),
        found=shipped.found,
    )


def _stated(own: Objects, classes: Sequence[str]) -> list[tuple[object, ...]]:
    """To a hundredth of a pixel, which every format can hold."""
    names = [classes[position] for position in own.classes.tolist()]
    bounds = (own.bounds.round(2) + 0.0).tolist()
    return sorted(zip(names, bounds, own.is_crowd.tolist(), own.counted.tolist(), strict=True))


def _keys(digests: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([*digests], dtype="S32")
