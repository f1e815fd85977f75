"""Ants are reddish and bees greenish. In training, nearly all ants are also dark."""

import csv

import numpy as np
import torch
from safetensors.torch import save_file

from auditor.analyses.shortcuts.patterns import packed
from auditor.record.findings import Pattern
from tests.bundles import make_bundle
from tests.end_to_end.project import RAW
from tests.factories import make_finding

CLASSES = ["ant", "=bee"]
NETWORK = """
from torch import nn

def build(outputs=2, bias=True):
    pooled = [nn.Conv2d(3, 3, 1), nn.Dropout(0.1), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    return nn.Sequential(*pooled, nn.Linear(3, outputs, bias=bias))
"""


def write_images(project, split, each, against, classes=CLASSES):
    rng, rows = np.random.default_rng(len(split)), [["path", "label", "light"]]
    for position, label in enumerate(classes):
        for number in range(each):
            dark = (position == 0) != (number < against)
            colour = np.full(3, 70 if dark else 170) + rng.integers(-8, 9, 3)
            colour[position] += 30
            project.picture(name := f"{split}/{position}-{number}.png", colour)
            rows.append([name, label, "dark" if dark else "bright"])
    return project.table(f"{split}.csv", rows)


def write_spec(project, *, against=6, outputs=2, bias=True, **keys):
    (project.folder / "shady.py").write_text(NETWORK, encoding="utf-8")
    by_brightness = torch.tensor([[-1.0, -1, -1], [1, 1, 1]])[-outputs:]
    state = {"0.weight": torch.eye(3)[..., None, None], "0.bias": torch.zeros(3)}
    state |= {"4.weight": by_brightness} | (
        {"4.bias": torch.tensor([1.5, -1.5])[-outputs:]} if bias else {}
    )
    save_file(state, project.folder / "old.safetensors")
    model = {"kind": "python", "name": "shady:build", "weights": "old.safetensors"}
    model |= {"arguments": {"outputs": outputs, "bias": bias}, "preprocessing": RAW}
    data = {"audit": write_images(project, "held", 24, 12), "attributes": ["light"]}
    data["train"] = write_images(project, "train", 40, against)
    return project.spec(**({"model": model | {"classes": CLASSES}, "data": data} | keys))


def audited(project, findings=None, classes=CLASSES, **keys):
    findings = [make_finding("darkness", "ant")] if findings is None else findings
    return make_bundle(project.folder / "audit", class_names=classes, findings=findings, **keys)


def unnamed(direction=(1,) * 12, scorer="stand-in@0", name="0001"):
    """The stand-in scorer's vectors are twelve pixel values, so dark pictures score low."""
    pattern = Pattern(source="patterns", key=scorer, direction=packed(np.array(direction)), sign=-1)
    return make_finding(f"unnamed pattern {name}", "ant", pattern=pattern)


def by_column(value="light = dark", sign=1, **keys):
    pattern = Pattern(source="metadata", key=value, sign=sign)
    return make_finding("no " * (sign < 0) + value, "ant", pattern=pattern, **keys)


def mitigate(project, *flags, out="new"):
    folder, spec = project.folder / out, project.folder / "audit.yaml"
    arguments = ("--bundle", project.folder / "audit", "--out", folder, *flags)
    return project.command("mitigate", spec, *arguments, bundle=folder)


def read(file):
    with file.open(encoding="utf-8-sig", newline="") as opened:
        return list(csv.DictReader(opened))


def drop_the_training_column(project):
    rows = [[row["path"], row["label"]] for row in read(project.folder / "train.csv")]
    project.table("train.csv", [["path", "label"], *rows])


def figures(done):
    assert done.code == 0, done.console
    lines = read(done.bundle / "before-and-after.csv")
    return {
        line["attribute"] or line["measure"]: (line["before"], line["after"])
        for line in lines
        if not line["class"]
    }
