"""What the steps that look inside the audited network share."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from PIL.Image import Image

from auditor.analyses.shared.explain_inputs import LAYER_FINDERS
from auditor.analyses.shared.layers import Layer, NotAvailableError
from auditor.instruments.images import ImageFile, open_checked
from auditor.models.interface import AuditedModel
from auditor.models.torch_model import TorchModel
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec

_VERSION = 1
"""Raise it when a change to Grad-CAM, TCAV or an edit alters what the cache would hold."""


class Opened(Sequence[Image]):
    """Pictures that are decoded when asked for, so that large photos do not fill the memory."""

    def __init__(self, files: Sequence[ImageFile]) -> None:
        self._files = files

    def __len__(self) -> int:
        return len(self._files)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Opened(self._files[index])
        return open_checked(self._files[index])


def scope(model: AuditedModel, *parts: object) -> tuple[object, ...] | None:
    """The cache's scope for calls of the audited model. Without a fingerprint, there is none."""
    return ("explanations", _VERSION, model.fingerprint, *parts) if model.fingerprint else None


def network_and_layer(
    model: AuditedModel, spec: Spec, cache: Cache, key: str
) -> tuple[TorchModel, Layer]:
    """`key` is the setting that may name the layer. Raise NotAvailableError if there is none."""
    name = getattr(spec.explain, key)
    if not isinstance(model, TorchModel):
        raise NotAvailableError(model.why_no_gradients or "The model gives no gradients.")

    def find(_: list[str]) -> list[Any]:
        layer = LAYER_FINDERS[key](model, name, where=spec.where("explain", key))
        return [np.array(json.dumps(asdict(layer)))]

    (stored,) = cache.map(
        find,
        [key],
        keys=[key],
        scope=scope(model, "layer", name),
        batch_size=1,
        description="Finding a layer to explain",
    )
    fields = json.loads(str(stored))
    return model, Layer(**fields | {"grid": fields["grid"] and tuple(fields["grid"])})
