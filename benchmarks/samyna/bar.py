"""BAR's splits, and the models that the studies share. Finished work is kept in a folder."""

import csv
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from safetensors.torch import save_file

import auditor
from auditor.instruments.images import ImageFile
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_file
from auditor.runtime.batches import batched
from auditor.spec.settings import TrainingRecipe
from auditor.training.fine_tuning import fine_tune
from auditor.training.head import BACKBONE, fit_head
from auditor.training.objectives import MeanLoss
from auditor.training.pictures import Pictures
from benchmarks import tasks
from benchmarks.tasks import Row

SIDE = 160
EPOCHS = 5
PAPER_RECIPE = TrainingRecipe(
    epochs=EPOCHS, batch_size=256, learning_rate=1e-3, augment=["crop", "flip"]
)
_HELD_OUT_SHARE = 0.1


@dataclass
class Bar:
    data: Path
    work: Path

    @cached_property
    def train(self) -> list[Row]:
        return tasks.read_rows(self.data / "train.csv")

    @cached_property
    def test(self) -> list[Row]:
        """For the final figures only."""
        return tasks.read_rows(self.data / "test.csv")

    @cached_property
    def classes(self) -> list[str]:
        return sorted({row.label for row in self.train})

    @cached_property
    def held_out(self) -> list[Row]:
        """A tenth of each class of the training set, as the paper gives B2T."""
        rng, rows = np.random.default_rng(0), []
        for name in self.classes:
            members = [row for row in self.train if row.label == name]
            count = round(_HELD_OUT_SHARE * len(members))
            rows += [members[i] for i in rng.permutation(len(members))[:count]]
        return rows

    @cached_property
    def fitted(self) -> list[Row]:
        held_out = {row.path for row in self.held_out}
        return [row for row in self.train if row.path not in held_out]

    @cached_property
    def some_train(self) -> list[Row]:
        return self._sample(self.train, 30)

    @cached_property
    def some_test(self) -> list[Row]:
        return self._sample(self.test, 40)

    def _sample(self, rows: Sequence[Row], per_class: int) -> list[Row]:
        shuffled = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
        return [r for c in self.classes for r in [r for r in shuffled if r.label == c][:per_class]]

    def labels(self, rows: Sequence[Row]) -> np.ndarray:
        return tasks.labels_of(rows, self.classes)

    def spec(
        self, name: str, model: dict[str, Any], *, audit: str, train: str | None, **keys: Any
    ) -> Path:
        """Write a spec on the splits above."""
        self.work.mkdir(parents=True, exist_ok=True)
        splits = {key: split for key, split in (("audit", audit), ("train", train)) if split}
        for split in splits.values():
            if not (table := self.work / f"{split}.csv").exists():
                with table.open("w", encoding="utf-8", newline="") as file:
                    rows = [(row.path, row.label) for row in getattr(self, split)]
                    csv.writer(file).writerows([("path", "label"), *rows])
        defaults = {"kind": "timm", "name": BACKBONE, "preprocessing": {"size": SIDE}}
        spec = {
            "version": 1,
            "system": {"name": name},
            "model": {**defaults, "classes": self.classes, **model},
            "data": {key: f"{split}.csv" for key, split in splits.items()},
            **keys,
        }
        (file := self.work / f"{name}.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
        return file

    def network(self, weights: Path) -> TorchModel:
        file = self.spec(weights.stem, {"weights": str(weights)}, audit="held_out", train="fitted")
        return load_model(auditor.load_spec(file))

    def pretrained(self, seed: int) -> TorchModel:
        """The ImageNet network with a new, random head."""
        if not (file := self.work / f"pretrained-{seed}.safetensors").exists():
            self.work.mkdir(parents=True, exist_ok=True)
            torch.manual_seed(seed)
            tasks.backbone().save_with(torch.nn.Linear(512, len(self.classes)), file)
        return self.network(file)

    def frozen_head(self) -> Path:
        """A linear head on the frozen network. The problem is convex, so it has no seed."""
        if not (file := self.work / "frozen-head.safetensors").exists():
            features = outputs(self.pretrained(0), self.train)[1]
            head = fit_head(features=features, labels=self.labels(self.train))
            tasks.backbone().save_with(head, file)
        return file

    def paper_training(self, seed: int) -> Path:
        """Plain training by the paper's recipe, with a tracker in `tracked-SEED`."""
        if not (file := self.work / f"paper-recipe-{seed}.safetensors").exists():
            model, labels = self.pretrained(seed), self.labels(self.fitted)
            # A step's outputs are gathered over a whole epoch, so a stopped run starts again.
            shutil.rmtree(self.work / f"tracked-{seed}", ignore_errors=True)
            tracker = auditor.BiasTracker(model.module, self.work / f"tracked-{seed}")
            fine_tune(
                model,
                pictures(self.fitted),
                MeanLoss(labels),
                PAPER_RECIPE,
                seed=seed,
                after_batch=lambda logits, rows: tracker.update(logits, torch.tensor(labels[rows])),
                after_epoch=tracker.step,
            )
            save(model, file)
        return file

    def first_epoch(self, seed: int) -> Path:
        """The weights after the first epoch of `paper_training`."""
        if not (file := self.work / f"first-epoch-{seed}.safetensors").exists():
            model, recipe = self.pretrained(seed), PAPER_RECIPE.model_copy(update={"epochs": 1})
            fine_tune(
                model, pictures(self.fitted), MeanLoss(self.labels(self.fitted)), recipe, seed=seed
            )
            save(model, file)
        return file

    def spec_at_t_star(self, seed: int, name: str = "t-star", **keys: Any) -> Path:
        """Exemplars come from the whole training set, and no test image is named."""
        self.paper_training(seed)
        return self.spec(
            f"{name}-{seed}",
            {"checkpoints": f"tracked-{seed}"},
            audit="held_out",
            train="fitted",
            analyses=["keywords"],
            **keys,
        )

    def keywords_at_t_star(self, seed: int) -> Bundle:
        if (folder := self.work / f"t-star-{seed}").exists():
            return auditor.open_bundle(folder)
        return auditor.run_audit(self.spec_at_t_star(seed), folder)


def pictures(rows: Sequence[Row]) -> Pictures:
    return Pictures([row.path for row in rows], side=SIDE)


def files(rows: Sequence[Row]) -> list[ImageFile]:
    return [ImageFile(row.path, digest_file(row.path)) for row in rows]


def outputs(model: TorchModel, rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    """The predictions and the features, worked out without the audit."""
    parts = [model.run([row.path for row in batch]) for batch in batched(rows, 32)]
    scores = np.concatenate([part.log_probabilities for part in parts])
    return scores.argmax(axis=1), np.concatenate([part.latents for part in parts])


def save(model: TorchModel, file: Path) -> None:
    partial = file.with_suffix(".partial")
    save_file(
        {key: value.contiguous() for key, value in model.module.state_dict().items()}, partial
    )
    partial.replace(file)
