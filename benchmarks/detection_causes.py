"""Whether the search finds a planted cause of a detector's errors, and how often it invents one.

python -m benchmarks.detection_causes FOLDER [--seeds 3] [--shuffles 200]

FOLDER holds COCO's `instances.json` and `images/`.
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtri

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shortcuts import analysis
from auditor.analyses.shortcuts.findings import Found
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.views import views_of
from auditor.arrays import Bools, Floats, Ints
from auditor.data.boxes.traits import SIZE
from auditor.instruments.instruments import Instruments
from auditor.spec.loading import load_spec
from auditor.stats.within_classes import normal_scores, regress_out
from auditor.tasks.detection.cases import crops_of
from auditor.tasks.interface import Problem
from auditor.tasks.outcomes import Outcomes
from benchmarks.detection_plants import PLANTS, Box, Plant, World

AGREES = 0.5
"""A finding is the plant if its side has this much more of the planted cases than of the rest."""
_FIRST = 3
_CLUSTERING = 0.5
"""The share of a failure's hidden cause that its whole image has."""
_LOADED: list[Instruments] = []


@contextmanager
def _audit(world: World, boxes: list[Box]) -> Iterator[Audit]:
    with tempfile.TemporaryDirectory() as folder:
        spec = load_spec(world.write(Path(folder), boxes))
        audit = Audit(spec, read_inputs(spec), Gallery(None))
        _LOADED.append(audit.instruments)
        audit.instruments = _LOADED[0]
        yield audit


def _truth(world: World, plant: Plant, problem: Problem) -> Bools:
    """A case is known by its image and its crop."""
    ids = {image["file_name"]: image["id"] for image in world.truth["images"]}
    boxes = [*world.pool, *world.people]
    sizes = np.array([world.greys[box.image].shape[::-1] for box in boxes])
    crops = crops_of(np.array([box.bounds for box in boxes]), sizes)
    known = {(box.image, crop): box for box, crop in zip(boxes, crops, strict=True)}
    cases = zip(problem.cases.paths, problem.cases.boxes, strict=True)
    return np.array([plant.has(world, known[ids[path.name], crop]) for path, crop in cases])


def find_plant(world: World, plant: Plant, seed: int) -> str:
    """Return a row of the table. The findings of both problems are in the record's order."""
    with _audit(world, world.detections(plant, seed)) as audit:
        each = [Services(audit, own).call(analysis.run).found for own in audit.problems]
        problem = audit.problems[plant.error == "false"]
    found = [one for own in each for one in own if one.finding.status != "cleared"]
    found.sort(key=lambda one: one.finding.rank)
    truth, failed = _truth(world, plant, problem), problem.outcomes.predictions == 0

    def agreement(one: Found) -> float:
        if one.finding.class_ != problem.classes[0]:
            return 0.0
        return float(one.sides[0][truth].mean() - one.sides[0][~truth].mean())

    rates = f"{failed[truth].mean():.0%} against {failed[~truth].mean():.0%}"
    if not (same := [one for one in found if agreement(one) >= AGREES]):
        best = max(map(agreement, found), default=0)
        return f"{rates} | no | none of {len(found)} | {best:.2f} |"
    place = found.index(same[0]) + 1
    return (
        f"{rates} | {'yes' if place <= _FIRST else 'no'} | {place} of {len(found)} | "
        f"{agreement(same[0]):.2f} | {same[0].finding.concept}"
    )


def false_alarms(world: World, shuffles: int, settings: list[tuple[int, float]]) -> Iterator[str]:
    """Failures follow size and cluster by image. Any other significant candidate is an alarm.

    A setting is a number of classes, which all get the people's arrays, and a factor on the rates.
    """
    with _audit(world, world.people + world.pool) as audit:
        problems = []
        for problem in audit.problems:
            own, sides = Services(audit, problem), np.array(problem.cases.metadata[SIZE], float)
            views = [
                (own.call(analysis.prepare, problem=part, appearance=seen, view=view), view.share)
                for view, part, seen in views_of(problem, own.appearance)
            ]
            problems.append((problem, 0.03 + 0.5 / (1 + (sides / 4) ** 2), views))
    for classes, factor in settings:
        rng = np.random.default_rng(0)
        alpha, alarms = audit.spec.search.alpha / (classes * len(problems)), 0
        for _ in range(shuffles):
            alarms += any(
                _is_alarm(prepared, failed, alpha * share)
                for problem, rates, views in problems * classes
                for failed in [_failures(factor * rates, problem.images, rng)]
                for prepared, share in views
            )
        usual = factor * problems[0][1].mean()
        yield f"{classes} | {usual:.0%} | {alarms} of {shuffles} ({alarms / shuffles:.1%})"


def _failures(rates: Floats, images: Ints, rng: np.random.Generator) -> Bools:
    shared, own = rng.normal(size=images.max() + 1)[images], rng.normal(size=len(images))
    hidden = _CLUSTERING**0.5 * shared + (1 - _CLUSTERING) ** 0.5 * own
    return np.asarray(hidden < ndtri(rates))


def _is_alarm(prepared: Any, failed: Bools, alpha: float) -> bool:
    candidates, labels = prepared.candidates, prepared.outcomes.labels
    outputs = normal_scores(failed[:, None].astype(np.float32), labels)
    scan = Scan(
        candidates=candidates,
        outputs=outputs,
        outcomes=Outcomes(labels, 1 - failed, prepared.outcomes.units, is_one_sided=True),
        captioned=np.zeros_like(failed),
        seed=0,
        restated=prepared.restated,
        alpha=alpha,
    )
    basis = candidates.size.basis
    scores, left = (regress_out(table, basis, labels) for table in (candidates.scores, outputs))
    _, p = scan.test(scores=scores, outputs=left, spent=basis.shape[1], wanted=~candidates.sizes)
    return bool(p.min() <= alpha)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--shuffles", type=int, default=200)
    arguments = parser.parse_args()
    world = World(arguments.folder)
    print("| Error | In the | Cause | Seed | Rates | Found | Place | Agreement | Name |")
    for seed in range(arguments.seeds):
        for name, plant in PLANTS.items():
            row = find_plant(world, plant, seed)
            print(f"| {plant.error} | {plant.place} | {name} | {seed} | {row} |", flush=True)
    if arguments.shuffles:
        print("\n| Classes | Objects missed | Audits with a false alarm |")
        for row in false_alarms(world, arguments.shuffles, [(1, 1.0), (5, 0.2)]):
            print(f"| {row} |", flush=True)


if __name__ == "__main__":
    main()
