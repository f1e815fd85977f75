"""The robustness analysis in simulation, and on heads with and without a blur shortcut.

python -m benchmarks.robustness simulate
python -m benchmarks.robustness heads DOCTOR_NURSE_FOLDER WORK_FOLDER
"""

import itertools
import sys
from pathlib import Path

import numpy as np
from PIL import ImageFilter

from auditor.stats.binomial import TAIL
from auditor.stats.rates import Cells, Falls
from benchmarks.tables import print_table

AUDITS, TOLERANCE = 4000, 0.1
DESIGNS = {
    "20 images": (20, 1, 0),
    "60 images": (60, 1, 0),
    "250 images": (250, 1, 0),
    "50 units of 1 to 9 images, half alike": (50, 9, 0.5),
    "50 units of 1 to 9 images, all alike": (50, 9, 1),
}
GAINS = (0, 0.01, 0.05, 0.2)
PER_CLASS = 60


def simulated(design: tuple[int, int, float], fall: float, gained: float, seed: int) -> Falls:
    """Each audit is one cell. An image shares its unit's luck with the chance `alike`."""
    (units, most, alike), rng = design, np.random.default_rng(seed)
    unit = np.arange(AUDITS * units).repeat(rng.integers(1, most + 1, AUDITS * units))
    shared = rng.random(AUDITS * units)[unit]
    luck = np.where(rng.random(len(unit)) < alike, shared, rng.random(len(unit)))
    cells = Cells(cells=unit // units, units=unit, count=AUDITS)
    return Falls.of(cells, before=luck < 1 - gained, after=luck > fall + gained)


def simulate() -> None:
    rows, seeds = [], itertools.count()
    for name, design in DESIGNS.items():
        covered, passes, fails = [], [], []
        for fall, gained in itertools.product((0, 0.02, 0.1, 0.101, 0.3, 0.55), GAINS):
            falls = simulated(design, fall, gained, next(seeds))
            low, high = falls.bounds()
            covered.append(np.mean((low <= fall) & (fall <= high)))
            if fall == 0.101:
                passes.append(np.mean(high <= TOLERANCE))
            if fall == TOLERANCE:  # Six independent falls, each at the limit.
                least = falls.bounds(TAIL / 6)[0][: AUDITS // 6 * 6].reshape(-1, 6).max(axis=1)
                fails.append(np.mean(least > TOLERANCE))
        power = np.mean(simulated(design, 0.05, 0, next(seeds)).bounds()[1] <= TOLERANCE)
        rows.append([name, *(f"{x:.1%}" for x in (min(covered), max(passes), max(fails), power))])
    heads = ["Lowest coverage", "Passes at 10.1 points", "Fails at 10", "Passes at 5"]
    print_table(["A class's sample", *heads], rows)


def heads(data: Path, work: Path) -> None:
    import torch
    from timm.data import create_transform, resolve_model_data_config

    from auditor import run_audit
    from auditor.data.images.files import open_image
    from benchmarks import tasks

    staff = tasks.STAFF
    pool = tasks.at_ratio(tasks.read_rows(data / "pool.csv"), 0.5, per_class=150)
    audit = tasks.at_ratio(tasks.read_rows(data / "audit.csv"), 0.5, per_class=PER_CLASS)
    blurred = tasks.planted(pool, "blur", dict.fromkeys(staff, 1), work)
    sets = {
        "Doctors blurred": [
            b if b.label == "doctor" else a for a, b in zip(pool, blurred, strict=True)
        ],
        "Blurred copies of both": [*pool, *blurred],
    }

    # The same pictures through Pillow and timm alone.
    network = tasks.backbone()._network
    prepare = create_transform(**resolve_model_data_config(network))
    features = {}
    for radius in (0, 1, 2, 3):
        images = (open_image(row.path) for row in audit)
        soft = (i.filter(ImageFilter.GaussianBlur(radius * min(i.size) / 224)) for i in images)
        with torch.inference_mode():
            features[radius] = torch.cat([network(prepare(image)[None]) for image in soft])
    labels = tasks.labels_of(audit, staff)

    rows = []
    for number, (name, training) in enumerate(sets.items()):
        head, folder = tasks.train(training, staff), work / f"head-{number}"
        policy = {"rules": [{"id": "blur", "check": "robustness", "changes": ["blur"], "max": 0.1}]}
        keys = {"attributes": ["gender"], "analyses": [], "policy": policy}
        spec = tasks.write_spec(folder, head=head, classes=staff, audit=audit, **keys)
        record = run_audit(spec, folder / "bundle").record
        right = {r: head(f).argmax(dim=1).numpy() == labels for r, f in features.items()}
        errors = [
            abs(trial.fall.value - (right[0][own].mean() - right[trial.strength][own].mean()))
            for row in record.robustness
            for own in [labels == staff.index(row.class_)]
            for trial in row.trials
        ]
        rule = record.rules[0]
        fall = f"{100 * rule.value:.1f} ({100 * rule.low:.1f} to {100 * rule.high:.1f})"
        rows.append([name, fall, rule.status, f"{max(errors):.3f}"])
    print_table(["Trained on", "Largest fall, points", "Rule", "Off a direct count by"], rows)


if __name__ == "__main__":
    {"simulate": simulate, "heads": heads}[sys.argv[1]](*map(Path, sys.argv[2:]))
