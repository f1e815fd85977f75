"""The models that the speed benchmark audits: the BAR example's, and a new network."""

import csv
from pathlib import Path
from typing import Any

import yaml

Rows = list[tuple[Path, str]]
_EXAMPLE = Path(__file__).parents[1] / "examples" / "bar" / "audit.yaml"
_STEPS, _BATCH_SIZE, _LEARNING_RATE = 16, 32, 2e-4
_SMALL_CLASSES, _SMALL_IMAGES = 2, 12
_SMALL_SPEC = {
    "analyses": ["keywords", "heatmaps", "gradcam"],
    "naming": {"k": 1, "caption_tokens": 8, "null_draws": 5},
}


def prepare_specs(bar: Path, out: Path, new_weights: Path | None, small: bool) -> dict[str, Path]:
    """Write weights and specs into `out`, and return the specs by case."""
    import numpy as np

    from auditor.training.head import BACKBONE, Backbone, fit_head
    from examples.bar.run import read_split

    splits = {split: read_split(bar.resolve(), split) for split in ("train", "test")}
    classes = sorted({label for _, label in splits["train"]})
    if small:
        splits = {split: _few(rows, classes) for split, rows in splits.items()}
    for split, rows in splits.items():
        with (out / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *rows])

    paths = [path for path, _ in splits["train"]]
    labels = np.array([classes.index(label) for _, label in splits["train"]])
    backbone = Backbone()
    features = backbone.features(paths)
    weights = {
        "cold": out / "model.safetensors",
        "new network": new_weights.resolve() if new_weights else out / "new-network.safetensors",
    }
    backbone.save_with(fit_head(features=features, labels=labels), weights["cold"])
    if not new_weights:
        _fine_tune(weights["cold"], weights["new network"], paths, labels, 1 if small else _STEPS)

    spec = yaml.safe_load(_EXAMPLE.read_text(encoding="utf-8")) | (_SMALL_SPEC if small else {})
    specs = {case: out / f"{case.replace(' ', '-')}.yaml" for case in weights}
    for case, file in specs.items():
        spec["model"] |= {"name": BACKBONE, "classes": classes, "weights": str(weights[case])}
        file.write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    return specs


def _few(rows: Rows, classes: list[str]) -> Rows:
    """The last class keeps one image, so that the head has an output for every class."""
    counts = dict.fromkeys(classes[:_SMALL_CLASSES], _SMALL_IMAGES) | {classes[-1]: 1}
    return [row for name, n in counts.items() for row in [r for r in rows if r[1] == name][:n]]


def _fine_tune(start: Path, end: Path, paths: list[Path], labels: Any, steps: int) -> None:
    """Train every layer, and the normalisation's statistics, so that no feature stays the same."""
    import timm
    import torch
    from safetensors.torch import load_file, save_file
    from timm.data import create_transform, resolve_model_data_config

    from auditor.data.images.files import open_image
    from auditor.training.head import BACKBONE

    torch.manual_seed(0)
    network = timm.create_model(BACKBONE, num_classes=int(labels.max()) + 1)
    network.load_state_dict(load_file(start))
    network.to(memory_format=torch.channels_last).train()
    prepare = create_transform(**resolve_model_data_config(network))
    optimizer = torch.optim.Adam(network.parameters(), _LEARNING_RATE)
    for rows in torch.randperm(len(paths)).split(_BATCH_SIZE)[:steps]:
        pixels = torch.stack([prepare(open_image(paths[row])) for row in rows])
        optimizer.zero_grad()
        logits = network(pixels.to(memory_format=torch.channels_last))
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels)[rows]).backward()
        optimizer.step()
    save_file({name: value.contiguous() for name, value in network.state_dict().items()}, end)
