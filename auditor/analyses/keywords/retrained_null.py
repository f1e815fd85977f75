"""The paper's own null (SaMyNa, appendix F): the same network and recipe, on shuffled labels."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file

from auditor.analyses.keywords.ranking import Captions, score_keywords
from auditor.analyses.shared.mining import Mining
from auditor.arrays import Ints
from auditor.instruments.images import ImageFile, files_of
from auditor.models.checkpoints.weights import State
from auditor.models.torch_model import TorchModel
from auditor.record.phrases import names
from auditor.spec.settings import TrainingRecipe
from auditor.tasks.classifying import classify
from auditor.tracking.tracker import BiasTracker
from auditor.training.fine_tuning import fine_tune, input_side
from auditor.training.objectives import MeanLoss
from auditor.training.pictures import Pictures
from auditor.training.start import starting_weights, untrained


def retrained_maxima(
    mining: Mining, classes: Sequence[int], describe: Callable[[list[ImageFile]], Captions]
) -> list[list[float]]:
    """Return, for each of `classes`, its best keyword's score after each retraining."""
    problem, spec, cache = mining.problem, mining.spec, mining.appearance.cache
    start, train = starting_weights(spec, mining.model), problem.data.train
    audited, recipe = mining.model, spec.training
    assert isinstance(audited, TorchModel)
    assert train is not None
    assert recipe is not None
    pictures = Pictures(train.paths, train.reading, side=input_side(audited))
    maxima: dict[int, list[float]] = {position: [] for position in classes}
    for draw in range(spec.naming.retrained_nulls):
        rng = np.random.default_rng([spec.seed, draw])
        shuffled = replace(train, labels=rng.permutation(train.labels))
        seed = int(rng.integers(2**31))
        model = _retrain(audited, start, recipe, pictures, shuffled.labels, seed)
        found = classify(model, problem.readout, shuffled, cache, "Classifying for the null")
        chosen = mining.exemplars_among(found, [p for p in classes if p in found.predictions])
        if len(chosen) < 2:
            continue
        rows = np.sort(np.concatenate([exemplars.rows for exemplars in chosen.values()]))
        pool, scores = score_keywords(
            exemplars=[exemplars.within(rows) for exemplars in chosen.values()],
            captions=describe(files_of(train, rows.tolist())),
            f_min=spec.naming.f_min,
        )
        for column, position in enumerate(chosen if pool else ()):
            maxima[position].append(float(scores[:, column].max()))
    if lacking := [problem.classes[position] for position, found in maxima.items() if not found]:
        mining.warnings.append(
            f"The keywords of {names(lacking)} are flagged by a fallback threshold (`null_draws` "
            "or `t_sim`), because the network that was retrained on random labels gave no "
            "keywords there."
        )
    return list(maxima.values())


def _retrain(
    audited: TorchModel,
    start: State,
    recipe: TrainingRecipe,
    pictures: Pictures,
    labels: Ints,
    seed: int,
) -> TorchModel:
    """Stop as the audited run was stopped: at t*, or at the end."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        model = untrained(audited, start)
    train = partial(fine_tune, model, pictures, MeanLoss(labels), recipe, seed=seed)
    if (checkpoint := audited.info.checkpoint) is None:
        train()
        return model
    with tempfile.TemporaryDirectory() as folder:
        tracker = BiasTracker(model.module, folder, rule=checkpoint.history.rule)
        train(
            after_batch=lambda logits, rows: tracker.update(logits, torch.tensor(labels[rows])),
            after_epoch=tracker.step,
        )
        if tracker.weights:
            model.module.load_state_dict(load_file(tracker.weights), strict=False)
    return model
