"""Audits the same X-rays as PNG and as DICOM, and compares the scores. See dicom.md."""

import csv
import io
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
import yaml
from PIL import Image
from sklearn.linear_model import LogisticRegression

import auditor
from tests.dicom_files import SYNTAXES, save_twelve_bits

NETWORK, COUNT = "resnet18.a1_in1k", 60


def fit(pictures: list[Image.Image], labels: list[int], file: Path) -> None:
    """A head on the pictures themselves: all that matters is that its scores vary."""
    network = timm.create_model(NETWORK, pretrained=True, num_classes=2).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with torch.no_grad():
        batch = torch.stack([prepare(picture.convert("RGB")) for picture in pictures])
        features = network.forward_head(network.forward_features(batch), pre_logits=True)
        head = LogisticRegression().fit(features.numpy(), labels)
        network.fc.weight[0], network.fc.bias[0] = 0, 0
        network.fc.weight[1] = torch.tensor(head.coef_[0])
        network.fc.bias[1] = float(head.intercept_[0])
    torch.save(network.state_dict(), file)


def scores(folder: Path, kind: str, classes: list[str]) -> np.ndarray:
    model = {"kind": "timm", "name": NETWORK, "weights": "model.pt", "classes": classes}
    spec = {"version": 1, "system": {"name": kind}, "model": model, "data": {"audit": kind}}
    (file := folder / f"{kind}.yaml").write_text(yaml.safe_dump(spec | {"analyses": []}))
    bundle = auditor.run_audit(file, out=folder / f"{kind}-bundle")
    command = [sys.executable, "-m", "auditor", "export", str(bundle.path), "--format", "images"]
    rows = csv.DictReader(io.StringIO(subprocess.check_output(command, encoding="utf-8-sig")))
    column = next(name for name in rows.fieldnames or () if classes[1] in name)
    return np.array([float(row[column]) for row in sorted(rows, key=lambda row: row["path"])])


def main(table: Path, folder: Path) -> None:
    with table.open(newline="") as file:
        listed = list(csv.DictReader(file))
    rows = [listed[n] for n in np.random.default_rng(0).permutation(len(listed))[:COUNT]]
    classes = sorted({row["label"] for row in rows})
    pictures = [Image.open(table.parent / row["path"]).convert("L") for row in rows]
    for n, (row, picture) in enumerate(zip(rows, pictures, strict=True)):
        name = f"{row['label']}/IM{n:03}"
        (folder / "png" / row["label"]).mkdir(parents=True, exist_ok=True)
        picture.save(folder / "png" / f"{name}.png")
        how = {"inverted": n % 3 == 0, "syntax": SYNTAXES[n % len(SYNTAXES)]}
        save_twelve_bits(folder / "dicom" / name, picture, PatientID=row["patient"], **how)
    fit(pictures, [classes.index(row["label"]) for row in rows], folder / "model.pt")
    png, dicom = (scores(folder, kind, classes) for kind in ("png", "dicom"))
    print(f"{len(dicom)} images; scores from {png.min():.3f} to {png.max():.3f}")
    print(f"Largest difference: {np.abs(png - dicom).max():g}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(tempfile.mkdtemp()))
