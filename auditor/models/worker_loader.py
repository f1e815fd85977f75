"""How a worker comes by the audited model, and shows that it has the same one."""

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.detectors.image_detector import ImageDetector
from auditor.models.interface import ImageModel
from auditor.models.loading import load_model
from auditor.models.preprocessing import trial_pictures
from auditor.spec.schema import Spec

_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Loader:
    """It pickles as a description of the model. Only a live module takes its weights along."""

    model: ImageModel

    def __call__(self, device: str) -> ImageModel:
        return _describe(self.model)(device)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Description, tuple(vars(_describe(self.model)).values())


@dataclass(frozen=True)
class _Description:
    spec: Spec
    module: bytes | None
    traits: dict[str, Any]
    trial: Floats

    def __call__(self, device: str) -> ImageModel:
        where = self.spec.where("model")
        try:
            module = pickle.loads(self.module) if self.module else None
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The module passed to run_audit cannot be rebuilt ({error}). Install the code "
                "that defines it on every worker."
            ) from error
        model = load_model(self.spec, module)
        if not isinstance(model, ImageModel):
            raise InputError(f"{where}: it is another kind of model there. Give it the same files.")
        if isinstance(model, ImageDetector):  # The audit may have set idle classes aside.
            model = model.without({*model.info.classes} - {*self.traits["classes"]})
        model.move_to(device)
        for name, theirs in _traits(model).items():
            # A module that was sent whole may have been trained or widened since its digest.
            if theirs != self.traits[name] and not (self.module and name == "weights digest"):
                raise InputError(
                    f"{where}: its model has the {name} {theirs}, and this run's has "
                    f"{self.traits[name]}. Give it the same files at the same paths."
                )
        if not np.allclose(_trial(model), self.trial, rtol=_TOLERANCE, atol=_TOLERANCE):
            raise InputError(
                f"{where}: its model gives other scores than this run's for the same pictures. "
                "Give it the same code and libraries, or use --device cpu."
            )
        return model


def _describe(model: ImageModel) -> _Description:
    return _Description(model.spec, _pickled(model.live_module()), _traits(model), _trial(model))


def _pickled(module: object) -> bytes | None:
    if module is None:
        return None
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(module))
    except Exception as error:  # Whatever the module's own attributes raise.
        raise InputError(
            f"The module passed to run_audit cannot be sent to the workers ({error}). Save its "
            "weights and name them in the spec, or run without a scheduler."
        ) from error


def _traits(model: ImageModel) -> dict[str, object]:
    return {
        "precision": model.precision,
        "weights digest": model.info.weights_digest,
        "preprocessing": model.info.preprocessing,
        "classes": model.info.classes,
    }


def _trial(model: ImageModel) -> Floats:
    return model.with_every_output().run_images(trial_pictures()).log_probabilities
