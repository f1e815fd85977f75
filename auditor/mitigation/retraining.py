"""GroupDRO on a copy of the audited network, from its training images alone."""

from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from auditor.arrays import Bools, Floats
from auditor.data.dataset import Dataset
from auditor.errors import InputError
from auditor.models.interface import AuditedModel
from auditor.models.torch_model import TorchModel
from auditor.runtime.cache import Cache
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.tasks.outcomes import Classified, Readout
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
    new: TorchModel,
    model: AuditedModel,
    readout: Readout,
    train: Dataset,
    members: Bools,
    unwanted: Floats | None,
    cache: Cache,
) -> None:
    """`new` is a copy of the network. Where one output is read, only its row changes."""
    images = classify(model, readout, train, cache, "Classifying training images")
    weight, bias = _plain_head(new, readout, images)
    assert images.latents is not None
    layer = fit_last_layer(
        features=images.latents,
        labels=train.labels,
        members=members,
        units=train.units,
        classes=len(readout.classes),
        seed=new.spec.seed,
        unwanted=unwanted,
    )
    for parameter, values in ((weight, layer.weight), (bias, layer.bias)):
        # One output is the second class's logit.
        fitted = values[1:] - values[:1] if len(parameter) == 1 else values
        parameter.copy_(torch.tensor(fitted).reshape(parameter.shape))
    if readout.output is not None and readout.decision:  # The fit is balanced at a logit of 0.
        bias += torch.tensor(readout.decision.threshold).logit(1e-6)


def check_last_layer(model: TorchModel, readout: Readout, train: Dataset, cache: Cache) -> None:
    """On a few images, so that a refusal does not wait for the others."""
    few = train.take([*range(len(train))[:2]])
    _plain_head(model, readout, classify(model, readout, few, cache, "Trying the last layer"))


def _plain_head(
    model: TorchModel, readout: Readout, images: Classified
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the last layer's weight and bias, once they are seen to give the model's outputs."""
    row = None if readout.output is None else model.output_reading.named[readout.output]
    own, latents = slice(None) if row is None else slice(row, row + 1), images.latents
    if len(model.heads) == 1 and latents is not None:
        weight, bias = model.heads[0].weight, model.heads[0].bias
        if (
            isinstance(weight, torch.nn.Parameter)
            and isinstance(bias, torch.nn.Parameter)
            and weight[0].numel() == len(latents.T)
        ):
            weight, bias = weight.data[own], bias.data[own]
            matrix, offsets = (part.detach().cpu().numpy() for part in (weight.flatten(1), bias))
            logits = latents[:_ROWS_TO_CHECK] @ matrix.T + offsets
            logits = np.hstack([0 * logits, logits]) if len(offsets) == 1 else logits
            given = np.exp(images.log_probabilities[:_ROWS_TO_CHECK])
            if np.allclose(softmax(logits, axis=1), given, atol=1e-3):
                return weight, bias
    raise InputError(
        f"{model.spec.where('model')}: this network does not end in one plain linear layer with a "
        "bias, so that layer cannot be retrained alone. Use `--layers all`."
    )
