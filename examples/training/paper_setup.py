"""What the Waterbirds, CelebA and ImageNet-A examples share. Their specs hold every setting."""

import argparse
import shlex
import sys
from pathlib import Path

import torch
import yaml
from PIL import Image
from safetensors.torch import load_file
from torch.utils.data import DataLoader, Dataset
from torchvision import models, transforms

import auditor

Rows = list[tuple[Path, int]]


def parser_for(script: str, description: str, holds: str) -> argparse.ArgumentParser:
    here = Path(script).resolve().parent
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=lambda name: Path(name).resolve(), help=f"holds {holds}")
    parser.add_argument("--out", type=Path, default=Path("out", here.name))
    parser.add_argument("--spec", type=Path, default=here / "audit.yaml", help="an edited copy")
    parser.add_argument("--start", type=Path, help="ImageNet weights, in place of the download")
    return parser


def require(path: Path) -> Path:
    if not path.exists():
        sys.exit(f"{path} does not exist. Name the data set's folder, as it is published.")
    return path


def read_spec(file: Path) -> dict:
    return yaml.safe_load(file.read_text(encoding="utf-8"))


def write_spec(spec: dict, out: Path) -> Path:
    out.mkdir(parents=True, exist_ok=True)
    (out / "audit.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    return out / "audit.yaml"


def imagenet_network(name: str, start: Path | None) -> torch.nn.Module:
    """`name` is as in a spec, such as resnet50.IMAGENET1K_V1."""
    architecture, _, version = name.partition(".")
    if start is None:
        return models.get_model(architecture, weights=version or "DEFAULT")
    network = models.get_model(architecture)
    safe = start.suffix == ".safetensors"
    network.load_state_dict(load_file(start) if safe else torch.load(start, map_location="cpu"))
    return network


class Images(Dataset):
    def __init__(self, rows: Rows, preprocessing: dict) -> None:
        self.rows = rows
        self.prepare = transforms.Compose(
            [
                transforms.Resize(preprocessing["resize"]),
                transforms.CenterCrop(preprocessing["size"]),
                transforms.ToTensor(),
                transforms.Normalize(preprocessing["mean"], preprocessing["std"]),
            ]
        )

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index):
        path, label = self.rows[index]
        with Image.open(path) as image:
            return self.prepare(image.convert("RGB")), label, str(path)


def train(spec: dict, rows: Rows, out: Path, start: Path | None) -> None:
    """Fine-tune with a tracker. A run that was stopped goes on from its last whole epoch."""
    recipe, device = spec["training"], "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(spec.get("seed", 0))
    network = imagenet_network(spec["model"]["name"], start)
    network.fc = torch.nn.Linear(network.fc.in_features, len(spec["model"]["classes"]))
    network.to(device)
    rates = {"lr": float(recipe["learning_rate"])}
    rates["weight_decay"] = float(recipe.get("weight_decay", 0))
    if recipe.get("optimizer") == "sgd":
        optimizer = torch.optim.SGD(network.parameters(), momentum=0.9, nesterov=True, **rates)
    else:
        optimizer = torch.optim.Adam(network.parameters(), **rates)

    last, done = out / "last.pt", 0
    if last.exists():
        saved = torch.load(last, map_location=device)
        network.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["epoch"]
    tracker = auditor.BiasTracker(network, out / "t-star", resume=True)

    images = Images(rows, spec["model"]["preprocessing"])
    loading = {"batch_size": recipe["batch_size"], "num_workers": 4 if device == "cuda" else 0}
    lone_image = len(rows) % recipe["batch_size"] == 1  # Batch normalisation needs two.
    for epoch in range(done + 1, recipe["epochs"] + 1):
        torch.manual_seed(1000 * spec.get("seed", 0) + epoch)
        for pixels, labels, _ in DataLoader(images, shuffle=True, drop_last=lone_image, **loading):
            optimizer.zero_grad()
            logits = network(pixels.to(device))
            torch.nn.functional.cross_entropy(logits, labels.to(device)).backward()
            optimizer.step()
        # A pass with fixed weights, as the paper's equation 2 is written.
        step = tracker.step(epoch, batches=DataLoader(images, **loading))
        print(f"Epoch {epoch}: {step.misclassified} misclassified. t* is {tracker.t_star}.")
        state = {"model": network.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}
        torch.save(state, out / "last.partial")
        (out / "last.partial").replace(last)


def audit(file: Path) -> Path:
    try:
        bundle = auditor.run_audit(file, file.parent / "bundle")
    except auditor.InputError as error:
        sys.exit(str(error))
    for named in bundle.record.classes:
        print(f"{named.name}: {', '.join(keyword.word for keyword in named.keywords[:9])}")
    print(f"Verdict: {bundle.verdict}. Report: {bundle.path / 'report.html'}")
    return bundle.path


def train_and_audit(arguments: argparse.Namespace, data: dict, rows: Rows) -> None:
    """`data` holds the spec's keys that depend on where the data set lies."""
    if not rows:
        sys.exit(f"{arguments.folder} lists no training image. Check its split column.")
    for path, _ in rows:
        require(path)
    spec, out = read_spec(arguments.spec), arguments.out
    spec["data"] |= data
    if arguments.start:
        spec["training"]["start"] = str(arguments.start.resolve())
    if (out / "t-star").exists() and _run_of(read_spec(out / "audit.yaml")) != _run_of(spec):
        sys.exit(f"{out} holds a run with other settings. Name a new folder with --out.")
    file = write_spec(spec, out)
    train(spec, rows, out, arguments.start)
    bundle = audit(file)
    command = ["auditor", "mitigate", file, "--bundle", bundle, "--out", out / "mitigated"]
    print("Next:", shlex.join([*map(str, command), "--from", "keywords"]))


def _run_of(spec: dict) -> list:
    """What must stay the same for a run to go on. The number of epochs may change."""
    return [
        spec["model"],
        spec["data"]["audit"],
        spec["training"] | {"epochs": 0},
        spec.get("seed"),
    ]
