"""Write a signed bundle that every later release must still verify.

    python -m tests.signoff.make_fixture tests/signoff/fixtures/VERSION

Run it once for each release that changes a format. Never replace a released fixture.
Then copy the audit.json of that release's `auditor demo` to records/demo/ in it.
"""

import datetime
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from auditor.record.bundle import open_bundle
from auditor.record.decisions import Withdrawal
from auditor.signoff.decisions import append_decisions, now
from tests.end_to_end.project import Project
from tests.signoff.helpers import TODAY, erase, on, review, run, sign, waive
from tests.signoff.stored_formats import write_stored_formats

ROLES = ("compliance", "owner")
IMAGES = 240
RULES = [
    {"id": "accuracy", "check": "accuracy", "min": 0.97},
    {"id": "auc", "check": "auc", "min": 0.6},
    {"id": "calibration", "check": "calibration", "max": 0.5},
    {"id": "lighting-gap", "check": "gap", "attribute": "lighting", "max": 0.5},
    {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.5},
]


def multi_label_spec(project):
    """The answers for `cat` follow a column, and those for `dog` follow the picture's colour."""
    rng = np.random.default_rng(0)
    cat, dog, east, red, night = rng.integers(2, size=(5, IMAGES))
    paths = [f"images/{n}.png" for n in range(IMAGES)]
    for path, is_red in zip(paths, red, strict=True):
        project.picture(path, (200, 40, 40) if is_red else (40, 40, 200))
    logits = [3 * truth + 3 * cue - 3 for truth, cue in ((cat, east), (dog, red))]
    scores = (1 / (1 + np.exp(-(logits + rng.normal(size=(2, IMAGES)))))).round(4)
    columns = [np.where(east, "east", "west"), np.where(night, "night", "day")]
    header = ["path", "cat", "dog"]
    listed = zip(paths, cat, dog, *columns, strict=True)
    project.table("audit.csv", [[*header, "site", "lighting"], *listed])
    project.table("scores.csv", [header, *zip(paths, *scores, strict=True)])
    return {
        "system": {"name": "Listing photo sorter"},
        "model": {"kind": "predictions", "file": "scores.csv", "task": "multi-label"},
        "data": {"audit": "audit.csv", "attributes": ["lighting"]},
        "analyses": ["shortcuts", "groups"],
        "policy": {"rules": RULES, "roles": list(ROLES)},
    }


def reviewed_bundle(scratch):
    """It has a decision that it inherits, one that was withdrawn, a name and a waiver."""
    project = Project(scratch)
    keys = multi_label_spec(project)
    earlier = project.run("earlier", **keys)
    first, *others = (finding["id"] for finding in earlier.record["findings"])
    review(earlier.bundle, on(first))
    for role in ROLES:
        sign(earlier.bundle, scratch / role, role)

    bundle = project.run(**keys, previous="earlier").bundle
    review(bundle, on(others[0], "bias"))
    undone = Withdrawal(finding=others[0], withdrawn=True, reviewer="Example Reviewer", time=now())
    append_decisions(open_bundle(bundle), [undone])
    waiver = waive("accuracy", TODAY + datetime.timedelta(days=90))
    review(bundle, *(on(finding, name="The backdrop") for finding in others), waiver)
    return bundle


def make_fixture(out):
    out.mkdir(parents=True)
    with TemporaryDirectory() as name:
        scratch = Path(name)
        for role in ROLES:
            run("keygen", "--name", f"Example {role}", "--out", scratch / role, "--no-passphrase")
            shutil.copy(scratch / f"{role}.pub", out)
        bundle = reviewed_bundle(scratch)
        for role in ROLES:
            sign(bundle, scratch / role, role)
        shutil.copytree(bundle, out / "bundle")
        erase(bundle, scratch / "owner")
        shutil.copy(next((bundle / "signatures").glob("*erasure*")), out)
        shutil.copy(scratch / "scores.csv", out / "weights")

    keys = [{"name": f"Example {role}", "key": f"{role}.pub", "roles": [role]} for role in ROLES]
    (out / "trust.yaml").write_text(yaml.safe_dump({"keys": keys}), encoding="utf-8")
    (out / "released.txt").write_text(f"{TODAY}\n", encoding="utf-8")
    write_stored_formats(out)


if __name__ == "__main__":
    make_fixture(Path(sys.argv[1]))
