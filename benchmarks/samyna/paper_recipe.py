"""Table 1 on BAR by the paper's own recipe and groups, beside the same recipe with no groups."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

import auditor
from auditor.instruments.instruments import Instruments
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.runtime.cache import Cache
from auditor.spec.settings import TrainingRecipe
from auditor.training.fine_tuning import fine_tune
from auditor.training.head import Backbone
from auditor.training.objectives import GroupDRO, MeanLoss
from auditor.training.pictures import Pictures
from benchmarks.samyna import paper
from benchmarks.samyna.bar import Bar, files, outputs, save
from benchmarks.tables import print_table

NETWORK = "resnet18.tv_in1k"
"""torchvision's ImageNet weights, which the paper starts from."""
SIDE = 224
# Section 4.3 of the paper, which gives no number of epochs. Both arms take an hour of one core.
RECIPE = TrainingRecipe(
    epochs=15,
    batch_size=128,
    learning_rate=5e-4,
    weight_decay=1e-3,
    optimizer="sgd",
    augment=["crop", "flip"],
)


def groups(bar: Bar, seed: int) -> np.ndarray:
    """Part each class by whether zero-shot classification picks one of its own keywords."""
    record = bar.keywords_at_t_star(seed).record
    keywords = {
        named.name: [k.word for k in named.keywords if k.score >= record.naming.t_sim]
        for named in record.classes
    }
    scorer = Instruments(auditor.load_spec(bar.spec_at_t_star(seed)), Cache()).scorer
    words = sorted({word for listed in keywords.values() for word in listed})
    texts = scorer.embed_texts([f"a photo of {word}." for word in words])
    chosen = (scorer.embed_images(files(bar.train)) @ texts.T).argmax(axis=1)
    pairs = zip(bar.train, chosen, strict=True)
    aligned = np.array([words[word] in keywords.get(row.label, []) for row, word in pairs])
    members = np.eye(2 * len(bar.classes), dtype=bool)[2 * bar.labels(bar.train) + aligned]
    print(f"Keywords: {keywords}\nConflicting and aligned, by class: {members.sum(axis=0)}")
    return members[:, members.any(axis=0)]


def _network(bar: Bar, weights: Path) -> TorchModel:
    model = {"name": NETWORK, "weights": str(weights), "preprocessing": {"size": SIDE}}
    spec = bar.spec(weights.stem, model, audit="held_out", train="fitted")
    return load_model(auditor.load_spec(spec))


def _accuracy(bar: Bar, seed: int, *, with_groups: bool) -> float:
    """Of the last epoch. The test images are opened only once training has ended."""
    file = bar.work / f"paper-{'groups' if with_groups else 'plain'}-{seed}.safetensors"
    if not file.exists():
        labels, start = bar.labels(bar.train), bar.work / f"torchvision-{seed}.safetensors"
        objective = GroupDRO(labels, groups(bar, seed)) if with_groups else MeanLoss(labels)
        torch.manual_seed(seed)
        Backbone(NETWORK).save_with(torch.nn.Linear(512, len(bar.classes)), start)
        model, checkpoint = _network(bar, start), file.with_suffix(".checkpoint")
        shown = Pictures([row.path for row in bar.train], side=SIDE)
        fine_tune(model, shown, objective, RECIPE, seed=seed, checkpoint=checkpoint)
        save(model, file)
        checkpoint.unlink()
    return 100 * float(np.mean(outputs(_network(bar, file), bar.test)[0] == bar.labels(bar.test)))


def study(bar: Bar, seeds: Sequence[int]) -> None:
    arms = (("GroupDRO on the keywords' groups", True, "ours"), ("No groups", False, "plain"))
    print_table(
        ["Training", "Test accuracy, by seed", "Table 1"],
        [
            [
                title,
                ", ".join(f"{_accuracy(bar, seed, with_groups=used):.1f}" for seed in seeds),
                paper.TABLE_1[row],
            ]
            for title, used, row in arms
        ],
    )
