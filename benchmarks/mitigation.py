"""Whether `auditor mitigate` closes a known gap, with no group label given.

python -m benchmarks.mitigation DATA_FOLDER --work out/mitigation
"""

import argparse
import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

import auditor
from auditor.mitigation.recipe import fine_tuning_recipe
from auditor.mitigation.run import Mitigated, mitigate
from auditor.models.loading import load_model
from auditor.runtime.cache import Cache
from auditor.tasks.classifying import model_pass
from benchmarks import tasks
from benchmarks.samyna import bar
from benchmarks.tables import print_table
from benchmarks.tasks import STAFF, Row

SHARE, PER_CLASS = 0.95, 80
ROUTES = ["findings-last", "findings-all", "keywords-last", "keywords-all"]
"""`--from`, then `--layers`."""


class Cause(NamedTuple):
    folder: str
    attribute: str
    usual: tuple[str, str]
    """Its usual value in training, for each class in the order of their names."""
    declared: bool
    """Whether the audit table has the column. The training table never has."""


CAUSES = {
    "male-doctors": Cause("doctor-nurse", "gender", ("male", "female"), declared=False),
    "female-doctors": Cause("doctor-nurse", "gender", ("female", "male"), declared=True),
    "light-doctors": Cause("doctor-nurse", "skin_tone", ("light", "dark"), declared=True),
    "normal-AP": Cause("chest-xray", "view", ("AP", "PA"), declared=False),
    "normal-PA": Cause("chest-xray", "view", ("PA", "AP"), declared=False),
    "normal-female": Cause("chest-xray", "sex", ("F", "M"), declared=True),
}


def true_figures(spec_file: Path, rows: Sequence[Row], attribute: str) -> tuple[float, float]:
    """The gap and the balanced accuracy, from the labels that the product never saw."""
    model, files = load_model(auditor.load_spec(spec_file)), bar.files(rows)
    scores = Cache().run(model_pass(model, "Scoring"), files, keys=[file.key for file in files])[0]
    classes = model.info.classes
    hits = scores.argmax(axis=1) == tasks.labels_of(rows, classes)
    cells = np.array([(row.label, row.attributes[attribute]) for row in rows])
    recalls = [
        [hits[(cells == (label, group)).all(axis=1)].mean() for group in np.unique(cells[:, 1])]
        for label in classes
    ]
    by_class = [hits[cells[:, 0] == label].mean() for label in classes]
    return 100 * np.ptp(recalls, axis=1).mean(), 100 * np.mean(by_class)


def write_case(
    folder: Path,
    train: Sequence[Row],
    audit: Sequence[Row],
    penalty: float = 0.002,
    attributes: Sequence[str] = (),
) -> Path:
    classes = sorted({row.label for row in train})
    head = tasks.train(train, classes, penalty)
    spec = tasks.write_spec(folder, head=head, classes=classes, audit=audit, attributes=attributes)
    with (folder / "train.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("path", "label"), *((row.path, row.label) for row in train)])
    keys = yaml.safe_load(spec.read_text(encoding="utf-8"))
    keys["data"]["train"] = "train.csv"
    spec.write_text(yaml.safe_dump(keys), encoding="utf-8")
    return spec


def run_route(spec_file: Path, route: str) -> Mitigated:
    spec, folder = auditor.load_spec(spec_file), spec_file.parent
    source, layers = route.split("-")
    if not (bundle := folder / source).exists():
        analyses = ["shortcuts" if source == "findings" else "keywords"]
        auditor.run_audit(spec.model_copy(update={"analyses": analyses}), bundle)
    out = folder / f"mitigated-{len(list(folder.glob('mitigated-*')))}"
    recipe = fine_tuning_recipe(spec) if layers == "all" else None
    return mitigate(spec, auditor.open_bundle(bundle), out, source=source, recipe=recipe)


def fixed_pool(folder: Path) -> list[Row]:
    """All training sets are drawn from these few images, since scoring one is slow.

    They are the first of each class and gender or view, and every dark-skinned nurse.
    """
    seen, pool = Counter[tuple[str, str]](), []
    for row in tasks.read_rows(folder / "pool.csv"):
        seen[cell := (row.label, row.attributes.get("gender") or row.attributes["view"])] += 1
        is_scarce = (row.label, row.attributes.get("skin_tone")) == ("nurse", "dark")
        if seen[cell] <= PER_CLASS or is_scarce:
            pool.append(row)
    return pool


def skewed(pool: Sequence[Row], cause: Cause, seed: int, share: float = SHARE) -> list[Row]:
    rng, chosen, usual = np.random.default_rng(seed), [], round(share * PER_CLASS)
    for label, value in zip(sorted({row.label for row in pool}), cause.usual, strict=True):
        own = [row for row in pool if row.label == label]
        for is_usual, count in ((True, usual), (False, PER_CLASS - usual)):
            cell = [row for row in own if (row.attributes[cause.attribute] == value) == is_usual]
            chosen += [cell[i] for i in rng.choice(len(cell), count, replace=False)]
    return chosen


def cases(data: Path, work: Path, case: str, seed: int) -> tuple[list[Row], list[Row]]:
    """A case that is none of `CAUSES` is a plant, on the doctors and nurses."""
    cause = CAUSES.get(case, CAUSES["male-doctors"])
    pool = fixed_pool(data / cause.folder)
    audit = tasks.read_rows(data / cause.folder / "audit.csv")
    if case in CAUSES:
        return skewed(pool, cause, seed), audit
    balanced = skewed(pool, cause, seed, share=0.5)
    return (
        tasks.planted(balanced, case, {"doctor": SHARE, "nurse": 1 - SHARE}, work, seed=seed),
        tasks.planted(audit, case, dict.fromkeys(STAFF, 0.5), work, seed=1),
    )


def rows(data: Path, work: Path, case: str, seed: int, routes: Sequence[str]) -> Iterator[list]:
    train, audit = cases(data, work, case, seed)
    cause = CAUSES.get(case)
    attribute = cause.attribute if cause else case
    declared = [attribute] if cause and cause.declared else []
    spec = write_case(work / f"{case}-{seed}", train, audit, attributes=declared)
    if cause and cause.folder == "chest-xray":  # The captioner does not know X-rays.
        routes = [route for route in routes if route.startswith("findings")]
    gap, accuracy = true_figures(spec, audit, attribute)
    for route in routes:
        try:
            done = run_route(spec, route)
        except auditor.InputError as error:
            yield [case, seed, route, " ".join(str(error).split()), "", "", ""]
            continue
        new_gap, new_accuracy = true_figures(done.spec, audit, attribute)
        yield [
            *(case, seed, route, "; ".join(done.concepts)),
            f"{gap:.1f} to {new_gap:.1f} ({new_gap / gap:.2f})",
            f"{accuracy:.1f} to {new_accuracy:.1f}",
            done.outcome,
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds chest-xray and doctor-nurse")
    parser.add_argument("--work", type=Path, default=Path("out/mitigation"))
    parser.add_argument("--cases", nargs="+", default=[*CAUSES], help="or plants, such as cup")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--routes", nargs="+", default=ROUTES[:1], choices=ROUTES)
    given = parser.parse_args()
    print_table(
        ["Shortcut", "Seed", "Route", "Against", "True gap (share left)", "Accuracy", "It says"],
        (
            row
            for case, seed in product(given.cases, given.seeds)
            for row in rows(given.data, given.work.resolve(), case, seed, given.routes)
        ),
    )


if __name__ == "__main__":
    main()
