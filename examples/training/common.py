"""What the three training examples share: their arguments, their data and the spec they write."""

import argparse
import shlex
from pathlib import Path

import yaml
from torchvision.datasets import ImageFolder


def read_arguments(description: str, model: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", type=Path, help="class folders to train on")
    parser.add_argument("audit", type=Path, help="class folders of other images")
    parser.add_argument("--model", default=model, help="the pretrained network")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--out", type=Path, default=Path("out/training"))
    return parser.parse_args()


class ImagesWithPaths(ImageFolder):
    def __getitem__(self, index):
        return *super().__getitem__(index), self.samples[index][0]


def write_spec(arguments: argparse.Namespace, kind: str, classes: list[str]) -> None:
    name = arguments.model
    model = {"kind": kind, "name": str(Path(name).resolve()) if Path(name).is_dir() else name}
    spec = {
        "version": 1,
        "system": {"name": f"{name} at t*"},
        "model": model | {"checkpoints": "t-star", "classes": classes},
        "data": {key: str(getattr(arguments, key).resolve()) for key in ("audit", "train")},
    }
    file = arguments.out / "audit.yaml"
    file.write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    print("Next:", shlex.join(["auditor", "run", str(file), "--out", str(file.parent / "bundle")]))
