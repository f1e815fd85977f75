"""GroupDRO on a copy of the audited network, from its training images alone."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from auditor.arrays import Bools, Floats
from auditor.data.dataset import Dataset
from auditor.errors import InputError
from auditor.models.torch_model import TorchModel
from auditor.runtime.cache import Cache
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.training.fine_tuning import fine_tune, input_side
from auditor.training.last_layer import fit_last_layer
from auditor.training.objectives import GroupDRO
from auditor.training.pictures import Pictures

_ROWS_TO_CHECK = 64


def retrain_all_layers(
    model: TorchModel, train: Dataset, members: Bools, recipe: TrainingRecipe, checkpoint: Path
) -> TorchModel:
    new = model.copy()
    fine_tune(
        new,
        Pictures(train.paths, train.reading, side=input_side(new)),
        GroupDRO(train.labels, members),
        recipe,
        seed=model.spec.seed,
        settle=True,
        checkpoint=checkpoint,
    )
    return new


def retrain_last_layer(
    model: TorchModel, train: Dataset, members: Bools, unwanted: Floats | None, cache: Cache
) -> TorchModel:
    rows = list(range(len(train)))
    images = classify(model, train, rows, cache, description="Classifying training images")
    new = model.copy()
    weight, bias = _plain_head(new, images.latents, images.log_probabilities)
    assert images.latents is not None
    layer = fit_last_layer(
        features=images.latents,
        labels=train.labels,
        members=members,
        units=train.units,
        classes=len(model.info.classes),
        seed=model.spec.seed,
        unwanted=unwanted,
    )
    for parameter, values in ((weight, layer.weight), (bias, layer.bias)):
        # One output is the second class's logit.
        fitted = values[1:] - values[:1] if len(parameter) == 1 else values
        parameter.data.copy_(torch.tensor(fitted).reshape(parameter.shape))
    return new


def _plain_head(
    model: TorchModel, latents: Floats | None, log_probabilities: Floats
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the last layer's weight and bias, once they are seen to give the model's outputs."""
    if len(model.heads) == 1 and latents is not None:
        weight, bias = model.heads[0].weight, model.heads[0].bias
        if (
            isinstance(weight, torch.nn.Parameter)
            and isinstance(bias, torch.nn.Parameter)
            and weight[0].numel() == len(latents.T)
        ):
            matrix, offsets = (part.detach().cpu().numpy() for part in (weight.flatten(1), bias))
            logits = latents[:_ROWS_TO_CHECK] @ matrix.T + offsets
            logits = np.hstack([0 * logits, logits]) if len(offsets) == 1 else logits
            given = np.exp(log_probabilities[:_ROWS_TO_CHECK])
            if np.allclose(softmax(logits, axis=1), given, atol=1e-3):
                return weight, bias
    raise InputError(
        f"{model.spec.where('model')}: this network does not end in one plain linear layer with a "
        "bias, so that layer cannot be retrained alone. Use `--layers all`."
    )
