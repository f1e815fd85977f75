"""Versions of a model that is given as a table of answers, on the same 600 pictures."""

import shutil

import numpy as np
from scipy.special import expit

from tests.signoff.helpers import on, review, run, sign

N = 600
ROWS = np.arange(N)
LABELS, WEST, NIGHT = (ROWS >> bit & 1 == 1 for bit in range(3))
SHORTCUTS = {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.2}
RECALL = {"id": "recall", "check": "recall", "min": 0.95}
NO_WORSE = {"id": "no-worse", "check": "regression", "max": 0.05}


def spoiled(among, count):
    """So many of these images are answered wrongly, evenly over the night and the day."""
    wrong = np.zeros(N, dtype=bool)
    wrong[np.flatnonzero(among)[:count]] = True
    return wrong


USUAL = spoiled(ROWS >= 560, 40)


class Versions:
    def __init__(self, project):
        self.project, self.key = project, project.folder / "reviewer"
        run("keygen", "--name", "Example Reviewer", "--out", self.key, "--no-passphrase")
        for n in ROWS:
            project.picture(f"images/{n}.png")

    def audit(
        self, wrong, rules, *flags, out="next", rows=ROWS, labels=LABELS, unsure=False, **keys
    ):
        """`wrong` marks the wrong answers, or gives each image's log-odds of a wrong one."""
        project, sure = self.project, np.random.default_rng(0).uniform(0.6, 0.9, N)
        sure = np.where(unsure, 0.55, sure)
        errs = np.where(wrong, sure, 1 - sure) if np.asarray(wrong).dtype == bool else expit(wrong)
        bees = np.where(LABELS, 1 - errs, errs).round(4)
        table = [
            [
                f"images/{n}.png",
                ("ant", "bee")[int(labels[n])],
                "ew"[int(WEST[n])],
                "dn"[int(NIGHT[n])],
            ]
            for n in rows
        ]
        project.table("audit.csv", [["path", "label", "site", "shift"], *table])
        scores = ([f"images/{n}.png", round(1 - bees[n], 4), bees[n]] for n in ROWS)
        project.table("scores.csv", [["path", "ant", "bee"], *scores])
        searches = any(rule["check"] == "shortcuts" for rule in rules)
        usual = {
            "model": {"kind": "predictions", "file": "scores.csv", "classes": ["ant", "bee"]},
            "data": {"audit": "audit.csv", "quote": ["site", "shift"]} | keys.pop("data", {}),
            "analyses": ["groups", *["shortcuts"] * searches],
            "policy": {"rules": list(rules)},
            "previous": "signed"
            if (project.folder / "signed").exists() and out != "signed"
            else None,
        }
        shutil.rmtree(out := project.folder / out, ignore_errors=True)
        arguments = (project.spec(**usual | keys), "--out", out, "--trust", f"{self.key}.pub")
        return project.command("run", *arguments, *flags, bundle=out)

    def signed(self, wrong, rules, *decisions, findings="legitimate", **keys):
        outcome = self.audit(wrong, rules, out="signed", **keys)
        made = [on(f["id"], findings) for f in outcome.record["findings"] if findings]
        if made or decisions:
            review(outcome.bundle, *made, *decisions)
        sign(outcome.bundle, self.key)
        return outcome
