"""Train a multi-label head on chest X-rays, then audit it on other patients.

python examples/chest-xray/run.py IMAGES TABLE --out out/chest-xray
"""

import argparse
import csv
import sys
import zlib
from pathlib import Path

import numpy as np
import yaml

import auditor
from auditor.training.head import Backbone, fit_label_head

LABELS = ["Pneumonia", "Infiltration", "Atelectasis", "Effusion", "Edema"]
# Each column, and what ChestX-ray14's own table calls it.
COLUMNS = {
    "path": ["Image Index"],
    "findings": ["Finding Labels"],
    "patient": ["Patient ID"],
    "sex": ["Patient Gender", "Patient Sex"],
    "view": ["View Position"],
    "age": ["Patient Age"],
}
NEEDED = ("path", "findings", "patient", "sex")
Row = dict[str, str]


def read_rows(table: Path, images: Path) -> list[Row]:
    """Those whose image is in the folder, which may hold only a part of the data set."""
    with table.open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    header = lines[0] if lines else {}
    found = {
        own: name for own, names in COLUMNS.items() for name in (*names, own) if name in header
    }
    if missing := [name for name in NEEDED if name not in found]:
        sys.exit(f"{table} lacks the columns {', '.join(missing)}.")
    files = {path.name: path.resolve() for path in images.rglob("*")}
    rows = [{own: line[name] for own, name in found.items()} for line in lines]
    rows = [r | {"path": str(files[name])} for r in rows if (name := Path(r["path"]).name) in files]
    print(f"{images} holds {len(rows):,} of the {len(lines):,} images in {table}.")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of X-rays")
    parser.add_argument("table", type=Path, help=f"with the columns {', '.join(NEEDED)}")
    parser.add_argument("--audit", type=Path, help="held-out rows; absent: a third of the patients")
    parser.add_argument("--labels", nargs="+", default=LABELS)
    parser.add_argument("--spec", type=Path, default=Path(__file__).parent / "audit.yaml")
    parser.add_argument("--out", type=Path, default=Path("out/chest-xray"))
    arguments = parser.parse_args()
    rows, labels, out = (
        read_rows(arguments.table, arguments.images),
        arguments.labels,
        arguments.out,
    )
    if arguments.audit:
        audit = read_rows(arguments.audit, arguments.images)
    else:
        audit = [row for row in rows if zlib.crc32(row["patient"].encode()) % 3 == 0]
    audited = {row["patient"] for row in audit}
    train = [row for row in rows if row["patient"] not in audited and row["findings"]]
    marks = np.array([[x in row["findings"].split("|") for x in labels] for row in train], int)
    if not (audit and train and marks.any(axis=0).all()):
        sys.exit(f"There are too few patients with {', '.join(labels)}. Add some, or use --labels.")

    out.mkdir(parents=True, exist_ok=True)
    for name, part in (("train", train), ("audit", audit)):
        with (out / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([part[0], *(row.values() for row in part)])
    backbone = Backbone()
    features = backbone.features([Path(row["path"]) for row in train])
    head = fit_label_head(features=features, marks=marks, penalty=0.02)
    backbone.save_with(head, out / "model.safetensors")

    # At 0.5 a rare label is hardly ever given. Its share in training weighs both mistakes alike.
    thresholds = dict(zip(labels, marks.mean(axis=0).round(3).tolist(), strict=True))
    spec = yaml.safe_load(arguments.spec.read_text(encoding="utf-8"))
    spec["model"] |= {"classes": labels, "thresholds": thresholds}
    (out / "audit.yaml").write_text(yaml.safe_dump(spec, sort_keys=False), encoding="utf-8")
    bundle = auditor.run_audit(out / "audit.yaml", out / "bundle")

    for rule in bundle.record.rules:
        print(f"{rule.id}: {rule.status}")
    print(f"Verdict: {bundle.verdict}. Report: {bundle.path / 'report.html'}")
    print(f"Next, to decide and sign: auditor review {bundle.path}")


if __name__ == "__main__":
    main()
