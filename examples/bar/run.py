"""Train a linear head on Biased Action Recognition, then audit it.

python examples/bar/run.py BAR_FOLDER --out out/bar
"""

import argparse
import csv
import sys
from pathlib import Path

import numpy as np
import torch
import yaml

import auditor
from auditor.training.head import BACKBONE, Backbone, fit_head


def read_split(folder: Path, split: str) -> list[tuple[Path, str]]:
    """From `train.csv`, or from the published names, such as `train/pole vaulting_12.jpg`."""
    table = folder / f"{split}.csv"
    if table.exists():
        with table.open(encoding="utf-8-sig", newline="") as file:
            return [(folder / row["path"], row["label"]) for row in csv.DictReader(file)]
    rows = [(path, path.stem.rsplit("_", 1)[0]) for path in sorted(folder.glob(f"{split}/*_*.jpg"))]
    if not rows:
        sys.exit(f"{folder} has neither {split}.csv nor images in {split}/. Name the BAR folder.")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train/ and test/")
    parser.add_argument("--out", type=Path, default=Path("out/bar"))
    arguments = parser.parse_args()
    splits = {split: read_split(arguments.folder.resolve(), split) for split in ("train", "test")}
    classes = sorted({label for _, label in splits["train"]})
    out = arguments.out
    out.mkdir(parents=True, exist_ok=True)

    backbone, features, labels = Backbone(), {}, {}
    for split, rows in splits.items():
        with (out / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *rows])
        features[split] = backbone.features([path for path, _ in rows])
        labels[split] = np.array([classes.index(label) for _, label in rows])
    head = fit_head(features=features["train"], labels=labels["train"])
    backbone.save_with(head, out / "model.safetensors")

    spec = yaml.safe_load((Path(__file__).parent / "audit.yaml").read_text(encoding="utf-8"))
    spec["model"] |= {"name": BACKBONE, "classes": classes}
    (out / "audit.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    bundle = auditor.run_audit(out / "audit.yaml", out / "bundle")

    record = bundle.record
    right = head(torch.tensor(features["test"])).argmax(dim=1).numpy() == labels["test"]
    print(f"Accuracy, computed directly: {right.sum()} of {len(right)}, {right.mean():.4f}")
    print(
        f"Accuracy in the audit, of {record.performance.n}: {record.performance.accuracy.value:.4f}"
    )
    for named in record.classes:
        print(f"{named.name}: {', '.join(keyword.word for keyword in named.keywords[:10])}")
    print(f"Verdict: {bundle.verdict}. Report: {bundle.path / 'report.html'}")


if __name__ == "__main__":
    main()
