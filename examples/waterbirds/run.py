"""Train a ResNet-50 on Waterbirds as the SaMyNa paper does, and audit it at t*.

python examples/waterbirds/run.py waterbird_complete95_forest2water2 --out out/waterbirds
"""

import csv
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "training"))

from paper_setup import parser_for, require, train_and_audit


def main() -> None:
    arguments = parser_for(__file__, __doc__, "metadata.csv and a folder a species").parse_args()
    table = require(arguments.folder / "metadata.csv")
    with table.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file)
        if missing := {"img_filename", "y", "split", "place"} - set(reader.fieldnames or ()):
            sys.exit(f"{table} has no column {', '.join(sorted(missing))}. Use the published one.")
        rows = [
            (arguments.folder / row["img_filename"], int(row["y"]))
            for row in reader
            if row["split"] == "0"
        ]
    train_and_audit(arguments, {"audit": str(table)}, rows)


if __name__ == "__main__":
    main()
