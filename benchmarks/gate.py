"""Whether one review keeps retrained sound models green, and still stops a new shortcut.

python -m benchmarks.gate DATA_FOLDER [staff xrays] [--full] [--work FOLDER]
"""

import argparse
import csv
import datetime
import json
import shutil
from collections.abc import Iterator, Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import timm
import torch
import yaml
from click.testing import CliRunner

from auditor.cli import main
from auditor.data.images.files import open_image
from auditor.policy.judgement import Judgement
from auditor.policy.waivable import why_no_margin
from auditor.record.bundle import open_bundle
from auditor.training.head import BACKBONE
from benchmarks import tasks
from benchmarks.advice import TRAITS, first_of_each_cell, skewed
from benchmarks.search_tasks import Task, load_tasks
from benchmarks.tables import print_table
from benchmarks.tasks import Row

MARGIN, LARGE_GAP, STEP, SOUGHT = 0.10, 0.25, 0.08, 0.15
SKEWS = (0.95, 0.05, 0.9, 0.1, 0.8, 0.2, 0.7, 0.3)


class Releases:
    """Each model is audited as a table of its scores, under the default policy."""

    def __init__(self, task: Task, work: Path, *, full: bool) -> None:
        self.task, self.work, self.full, self.key = task, work, full, work / "reviewer"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(parents=True)
        self.labels = tasks.labels_of(task.audit, task.classes)
        self.has = np.array([TRAITS[task.name].of(row) for row in task.audit])
        self._write("audit.csv", [("path", "label"), *((r.path, r.label) for r in task.audit)])
        command("keygen", "--out", self.key, "--name", "The study", "--no-passphrase")

    def logits(self, training: Sequence[Row]) -> np.ndarray:
        features = tasks.backbone().features([row.path for row in self.task.audit])
        return tasks.train(training, self.task.classes)(torch.tensor(features)).detach().numpy()

    def gap(self, logits: np.ndarray) -> float:
        """The trait's larger effect on the second class, with its sign."""
        said, sides = logits.argmax(axis=1), (self.labels == 0, self.labels == 1)
        return max((said[s & self.has].mean() - said[s & ~self.has].mean() for s in sides), key=abs)

    def grown(self, logits: np.ndarray, by: float) -> np.ndarray:
        """With the scores pushed until the trait's effect is so much over the signed model's."""
        before = self.gap(self.signed)
        push = np.outer(self.has - 0.5, [-1, 1]) * np.sign(before or 1)
        pushed = (logits + size * push for size in np.arange(0, 20, 0.01))
        return next(p for p in pushed if self.gap(p) * np.sign(before or 1) >= abs(before) + by)

    def sign(self, logits: np.ndarray) -> None:
        self.signed, bundle = logits, self.work / "signed"
        shutil.rmtree(bundle, ignore_errors=True)
        command("run", self.spec(logits), "--out", bundle)
        approve(bundle, self.key)

    def pull_request(self, kind: str, logits: np.ndarray) -> list[object]:
        spec, out = self.spec(logits, previous="signed"), self.work / "next"
        arguments = ("run", spec, "--out", out, "--trust", f"{self.key}.pub")
        full = command(*arguments).exit_code if self.full else ""
        quick = command(*arguments, "--verdict-only")
        with (self.work / "console.jsonl").open("a", encoding="utf-8") as log:
            log.write(json.dumps([kind, quick.exit_code, quick.stdout]) + "\n")
        changed = np.mean(logits.argmax(axis=1) != self.signed.argmax(axis=1))
        smallest = open_bundle(out).record.search.smallest_detectable_growth
        gaps = f"{100 * self.gap(self.signed):.0f} to {100 * self.gap(logits):.0f}"
        return [kind, f"{changed:.1%}", gaps, f"{100 * (smallest or 1):.0f}", quick.exit_code, full]

    def spec(self, logits: np.ndarray, **keys: object) -> Path:
        scores = torch.tensor(logits).double().softmax(dim=1).tolist()
        rows = ((row.path, *own) for row, own in zip(self.task.audit, scores, strict=True))
        self._write("scores.csv", [("path", *self.task.classes), *rows])
        model = {"kind": "predictions", "file": "scores.csv", "classes": self.task.classes}
        spec = {"version": 1, "system": {"name": self.task.name}, "model": model}
        spec |= {"data": {"audit": "audit.csv"}, "analyses": ["shortcuts"], **keys}
        (file := self.work / "audit.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
        return file

    def _write(self, name: str, rows: list[Sequence[object]]) -> None:
        with (self.work / name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)


def command(*arguments: object):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code in (0, 1, 3), result.output
    return result


def approve(bundle: Path, key: Path) -> None:
    """Call every finding legitimate, and waive what still does not pass, with a margin."""
    record, until = open_bundle(bundle).record, datetime.date.today() + datetime.timedelta(30)
    made = [{"finding": f.id, "decision": "legitimate"} for f in record.findings if f.is_open]
    made += [
        {"rule": rule.id, "decision": "accepted", "until": until, "margin": MARGIN}
        for rule in Judgement(record).once_reviewed
        if rule.status != "pass" and not why_no_margin(rule)
    ]
    content = {"reviewer": "The study", "decisions": [m | {"reason": "A study"} for m in made]}
    (file := bundle.parent / "decisions.yaml").write_text(yaml.safe_dump(content), "utf-8")
    command("review", bundle, "--decisions", file)
    signer = ("--key", f"{key}.key", "--role", "reviewer", "--decision", "approve")
    assert command("sign", bundle, *signer).exit_code == 0


def with_a_tenth_more(task: Task, seed: int, draw: int) -> list[Row]:
    training = task.training(seed)
    rest = [row for row in task.pool if row not in training]
    more = np.random.default_rng(draw).permutation(len(rest))[: len(training) // 10]
    return [*training, *(rest[n] for n in more)]


def study(releases: Releases) -> Iterator[list[object]]:
    task, trait = releases.task, TRAITS[releases.task.name]
    for seed in (1, 0):
        releases.sign(releases.logits(task.training(seed)))
        for draw in range(4):
            logits = releases.logits(with_a_tenth_more(task, seed, draw))
            yield releases.pull_request("a tenth more images", logits)
            yield releases.pull_request("and 15 points more", releases.grown(logits, SOUGHT))
    for seed in range(2, 7):
        yield releases.pull_request("a fresh draw", releases.logits(task.training(seed)))
    pool, least = (
        first_of_each_cell(task.pool, trait),
        abs(releases.gap(releases.signed)) + LARGE_GAP,
    )
    biased = (releases.logits(skewed(pool, trait, s, seed)) for seed in range(6) for s in SKEWS)
    by_size = sorted(biased, key=lambda logits: abs(releases.gap(logits)))
    for logits in [logits for logits in by_size if abs(releases.gap(logits)) >= least][:10]:
        yield releases.pull_request("a new shortcut", logits)
    for step in range(1, 5):
        yield releases.pull_request("8 points more", releases.grown(releases.signed, STEP * step))
    first, *later = _fine_tuned(task)
    releases.sign(first)
    for logits in later:
        yield releases.pull_request("one more epoch, all layers", logits)


def _fine_tuned(task: Task) -> Iterator[np.ndarray]:
    """The audit's logits after an epoch of all layers, then after one more in two orders."""
    training = task.training(0)[:: len(task.training(0)) // 160]
    network = timm.create_model(BACKBONE, pretrained=True, num_classes=2).eval()
    network.fc = tasks.train(training, task.classes).float().requires_grad_()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    images, audited = (
        torch.stack([transform(open_image(row.path)) for row in rows])
        for rows in (training, task.audit)
    )
    labels = torch.tensor(tasks.labels_of(training, task.classes))

    def after_an_epoch(network: torch.nn.Module, seed: int) -> np.ndarray:
        optimizer = torch.optim.SGD(network.parameters(), lr=1e-4, momentum=0.9)
        for rows in torch.tensor(np.random.default_rng(seed).permutation(len(labels))).split(16):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(images[rows]), labels[rows]).backward()
            optimizer.step()
        with torch.no_grad():
            return torch.cat([network(batch) for batch in audited.split(16)]).numpy()

    yield after_an_epoch(network, 0)
    for seed in (1, 2):
        yield after_an_epoch(deepcopy(network), seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", default=["staff", "xrays"])
    parser.add_argument("--full", action="store_true", help="also run each without --verdict-only")
    parser.add_argument("--work", type=Path, default=Path("out/gate"))
    given = parser.parse_args()
    for name in given.tasks:
        own = Releases(load_tasks(given.data)[name], given.work.resolve() / name, full=given.full)
        header = [name, "Answers changed", "True effect", "Detectable growth", "Exit", "Full run"]
        print_table(header, study(own))
