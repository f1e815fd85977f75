"""Made-up audit data with patients, groups and a shortcut, which can be saved in many ways."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st
from PIL import Image

CLASSES = ("ant", "bee", "cat")
AUDIT, TRAIN = 180, 60
RULES = [
    {"id": "accuracy", "check": "accuracy", "min": 0.7},
    {"id": "recall", "check": "recall", "min": 0.6},
    {"id": "auc", "check": "auc", "min": 0.75},
    {"id": "calibration", "check": "calibration", "max": 0.25},
    {"id": "gap", "check": "gap", "attribute": "site", "max": 0.35},
    {"id": "worst", "check": "worst_group", "attribute": "site", "min": 0.5},
    {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.6},
]


@dataclass(frozen=True)
class World:
    seed: int = 0
    classes: int = 2
    multi_label: bool = False
    follow_ups: int = 30
    """Rows at the table's end that are a patient's second image, all from one machine."""
    shortcut: float = 6
    """How far that machine raises the last class's logit."""
    site_gap: float = 0
    """How far the site `west` lowers the true class's logit."""
    machines: tuple[str, str] = ("fixed", "portable")

    def tables(self):
        """Return the audit's rows, the training rows and the scores, by file name."""
        rng, names = np.random.default_rng(self.seed), CLASSES[: self.classes]
        rows, scores = [], []
        for n in range(AUDIT + TRAIN):
            is_later = AUDIT - self.follow_ups <= n < AUDIT
            patient = n - (AUDIT - self.follow_ups) if is_later else n
            marks = np.eye(self.classes, dtype=int)[patient % self.classes]
            if self.multi_label:
                marks = np.array([patient >> bit & 1 for bit in range(self.classes)])
            is_west = patient // 8 % 2
            logits = (2 * marks - 1) * (1.5 - self.site_gap * is_west) + rng.normal(size=len(names))
            logits[-1] += self.shortcut * is_later
            odds = np.exp(logits)
            given = odds / (1 + odds) if self.multi_label else odds / odds.sum()
            # In training, one machine took all the images of the last class.
            machine = self.machines[int(is_later if n < AUDIT else marks[-1])]
            label = "|".join(np.array(names)[marks == 1]) or "none"
            cells = {"patient": f"P{patient}", "site": ("east", "west")[is_west]}
            rows.append({"path": n, "label": label, **cells, "machine": machine})
            scores.append({"path": n, **dict(zip(names, given.round(6), strict=True))})
        return {"audit.csv": rows[:AUDIT], "train.csv": rows[AUDIT:], "scores.csv": scores}

    def spec(self, classes=None):
        task = "multi-label" if self.multi_label else "single-label"
        classes = list(classes or CLASSES[: self.classes])
        data = {"audit": "audit.csv", "train": "train.csv", "unit": "patient"}
        return {
            "model": {
                "kind": "predictions",
                "file": "scores.csv",
                "classes": classes,
                "task": task,
            },
            "data": data | {"attributes": ["site"]},
            "analyses": ["data_quality", "shortcuts", "groups"],
            "policy": {"rules": RULES},
        }

    def mended(self):
        return replace(self, shortcut=0)


worlds = st.builds(
    World,
    seed=st.integers(0, 2**16),
    classes=st.integers(2, 3),
    multi_label=st.booleans(),
    follow_ups=st.sampled_from([30, 60]),
    shortcut=st.sampled_from([6, 1.5, 0]),
    site_gap=st.sampled_from([0, 0.8, 1.5]),
)


def save(project, tables, file_name=lambda n: f"images/{n}.png"):
    """Each row's `path` is the number of its picture."""
    for n in range(AUDIT + TRAIN):
        if not (project.folder / file_name(n)).exists():
            pixels = np.random.default_rng(n).integers(0, 255, (16, 16, 3), dtype=np.uint8)
            project.save(file_name(n), Image.fromarray(pixels))
    for name, rows in tables.items():
        named = [row | {"path": file_name(row["path"])} for row in rows]
        project.table(name, [list(named[0]), *(row.values() for row in named)])
