"""The memory of a cold audit of 40 photos of 12 megapixels, for each kind of model.

    python -m benchmarks.large_photos [KIND ...]

Exits 1 if an audit's peak is 1.5 GB or more above what its loaded models take. Linux only.
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from benchmarks.speed_runs import apart, timed_audit
from benchmarks.tables import print_table

PHOTOS, SIZE, MOST_BYTES = 40, (4000, 3000), 1.5e9
_CLASSES = ["grass", "gravel"]
_PREPROCESSING = {
    "resize": 235,
    "size": 224,
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}
KINDS: dict[str, dict[str, Any]] = {
    "timm": {"kind": "timm", "name": "resnet18.a1_in1k", "weights": "model.safetensors"},
    "torchvision": {"kind": "torchvision", "name": "resnet18", "weights": "model.safetensors"},
    "transformers": {"kind": "transformers", "weights": "transformers"},
    "onnx": {"kind": "onnx", "file": "model.onnx", "preprocessing": _PREPROCESSING},
    "exported": {"kind": "exported", "file": "model.pt2", "preprocessing": _PREPROCESSING},
    "function": {
        "kind": "python",
        "name": f"{Path(__file__).resolve()}:function",
        "weights": "model.safetensors",
    },
    "predictions": {"kind": "predictions", "file": "predictions.csv"},
}


def _network(weights: Path) -> Any:
    import timm

    return timm.create_model("resnet18", num_classes=2, checkpoint_path=str(weights)).eval()


def function(weights: str) -> Callable[[list[Any]], Any]:
    """A model that is handed whole pictures, and shrinks them itself."""
    import torch
    from timm.data import create_transform

    network, prepare = _network(Path(weights)), create_transform(224)
    return torch.no_grad()(lambda images: network(torch.stack([*map(prepare, images)])).numpy())


def write_project(folder: Path) -> None:
    """The model follows a pasted cat, so that the audit has a finding to map and to hide."""
    import torch
    import transformers as hf
    from PIL import Image

    from benchmarks import tasks

    shares = {"train": {"grass": 1.0, "gravel": 0.0}, "audit": dict.fromkeys(_CLASSES, 0.5)}
    train, audit = (
        tasks.planted(tasks.texture_rows(folder, split, PHOTOS // 2), "cat", share, folder)
        for split, share in shares.items()
    )
    head, weights = tasks.train(train, _CLASSES), folder / "model.safetensors"
    tasks.backbone().save_with(head, weights)
    rows = [("path", "label", "site", *_CLASSES)]
    for i, (row, answer) in enumerate(zip(audit, tasks.predict(head, audit), strict=True)):
        Image.open(row.path).resize(SIZE).save(folder / f"{i}.jpg", quality=92)
        rows.append((f"{i}.jpg", row.label, "ab"[i % 2], 1 - answer, answer))
    for name, columns in (("audit", (0, 1, 2)), ("predictions", (0, 3, 4))):
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([row[column] for column in columns] for row in rows)

    example, batch = (torch.zeros(2, 3, 224, 224),), ({0: torch.export.Dim.AUTO},)
    program = torch.export.export(_network(weights), example, dynamic_shapes=batch)
    torch.export.save(program, folder / "model.pt2")
    torch.onnx.export(program, f=folder / "model.onnx", external_data=False, verbose=False)
    config = hf.ResNetConfig(depths=[1, 1, 1, 1], id2label=dict(enumerate(_CLASSES)))
    hf.ResNetForImageClassification(config).save_pretrained(folder / "transformers")
    hf.ViTImageProcessor().save_pretrained(folder / "transformers")


def write_spec(folder: Path, kind: str) -> Path:
    model = KINDS[kind] | {"classes": _CLASSES}
    if kind == "function":
        model["arguments"] = {"weights": str(folder / "model.safetensors")}
    spec = {
        "version": 1,
        "system": {"name": kind},
        "model": model,
        "data": {"audit": "audit.csv", "attributes": ["site"]},
        "robustness": {"changes": ["noise"], "images": 2},  # It takes the most memory.
    }
    (file := folder / f"{kind}.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
    return file


def loaded_bytes(spec_file: Path) -> int:
    """What the process holds with every model loaded, and no picture opened."""
    import psutil

    import auditor.engine  # noqa: F401
    from auditor.instruments.captioner import CaptionNetwork
    from auditor.instruments.embedder import TextNetwork
    from auditor.instruments.instruments import Instruments
    from auditor.instruments.scorer_network import ScorerNetwork
    from auditor.models.loading import load_model
    from auditor.runtime.batches import return_freed_memory
    from auditor.runtime.cache import Cache
    from auditor.spec.loading import load_spec

    spec = load_spec(spec_file)
    instruments, held = Instruments(spec, Cache()), [load_model(spec)]
    held.append(ScorerNetwork(instruments.scorer.source)._loaded)
    held.append(CaptionNetwork(instruments.captioner.source, prompt="", tokens=1)._loaded)
    held.append(TextNetwork(instruments.embedder.source)._encode)
    return_freed_memory()
    return psutil.Process().memory_info().rss


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=[*KINDS], help=", ".join(KINDS))
    kinds, above = parser.parse_args().kinds, []

    def row(kind: str) -> list[str]:
        spec = write_spec(folder, kind)
        peak = timed_audit(spec, folder / f"{kind}-bundle", folder / f"{kind}-cache").peak_bytes
        loaded = apart(loaded_bytes, spec)
        above.append(peak - loaded)
        return [kind, *(f"{size / 1e9:.2f}" for size in (loaded, peak, above[-1]))]

    with tempfile.TemporaryDirectory() as name:
        apart(write_project, folder := Path(name))
        print_table(["Kind", "Loaded models, GB", "Peak", "Above them"], map(row, kinds))
    return int(max(above) >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
