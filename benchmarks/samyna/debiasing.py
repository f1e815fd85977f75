"""Table 1 on BAR: plain training, B2T with GroupDRO, and `auditor mitigate --from keywords`."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import auditor
from auditor.instruments.instruments import Instruments
from auditor.mitigation.groups import membership
from auditor.mitigation.recipe import fine_tuning_recipe
from auditor.mitigation.run import mitigate
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.training.fine_tuning import fine_tune
from auditor.training.objectives import GroupDRO, MeanLoss
from benchmarks.samyna import b2t, paper
from benchmarks.samyna.bar import EPOCHS, Bar, files, outputs, pictures, save
from benchmarks.tables import print_table


def _spec(bar: Bar, seed: int) -> Spec:
    """The frozen head, which every arm below starts from. The test set only fills the table."""
    training = {"epochs": EPOCHS, "batch_size": 256, "learning_rate": 0.001}
    file = bar.spec(
        f"start-{seed}",
        {"weights": str(bar.frozen_head())},
        audit="test",
        train="train",
        seed=seed,
        training={**training, "augment": ["crop", "flip", "colour"]},
    )
    return auditor.load_spec(file)


def _mitigated(bar: Bar, seed: int, *, all_layers: bool) -> Path:
    out = bar.work / f"mitigated-{'all' if all_layers else 'last'}-{seed}"
    if not (out / "before-and-after.csv").exists():
        spec = _spec(bar, seed)
        recipe = fine_tuning_recipe(spec, epochs=EPOCHS) if all_layers else None
        done = mitigate(spec, bar.keywords_at_t_star(seed), out, source="keywords", recipe=recipe)
        print(f"{out.name}: {done.outcome}")
    return out / "model.safetensors"


def _same_recipe(bar: Bar, seed: int, *, with_b2t: bool) -> Path:
    """What `mitigate --layers all` does, with B2T's groups or with none."""
    file = bar.work / f"{'b2t' if with_b2t else 'no-groups'}-{seed}.safetensors"
    if not file.exists():
        spec, labels = _spec(bar, seed), bar.labels(bar.train)
        objective = GroupDRO(labels, _b2t_groups(bar, spec)) if with_b2t else MeanLoss(labels)
        model, checkpoint = bar.network(bar.frozen_head()), file.with_suffix(".checkpoint")
        recipe = fine_tuning_recipe(spec, epochs=EPOCHS)
        shown = pictures(bar.train)
        fine_tune(model, shown, objective, recipe, seed=seed, settle=True, checkpoint=checkpoint)
        save(model, file)
        checkpoint.unlink()
    return file


def _b2t_groups(bar: Bar, spec: Spec) -> np.ndarray:
    instruments, labels = Instruments(spec, Cache()), bar.labels(bar.train)
    predictions, _ = outputs(bar.network(bar.paper_training(spec.seed)), bar.held_out)
    found = b2t.keywords(instruments, files(bar.held_out), bar.labels(bar.held_out), predictions)
    by_name = {bar.classes[label]: words for label, words in found.items()}
    (bar.work / f"b2t-{spec.seed}.json").write_text(json.dumps(by_name, indent=1), "utf-8")
    return membership([b2t.labelling(instruments, files(bar.train), labels, found)], labels)


ARMS = {
    "Frozen linear head": lambda bar, seed: bar.frozen_head(),
    "Plain fine-tuning, the paper's recipe": Bar.paper_training,
    "Plain fine-tuning, mitigate's recipe": lambda bar, s: _same_recipe(bar, s, with_b2t=False),
    "B2T with GroupDRO": lambda bar, seed: _same_recipe(bar, seed, with_b2t=True),
    "mitigate, last layer": lambda bar, seed: _mitigated(bar, seed, all_layers=False),
    "mitigate, all layers": lambda bar, seed: _mitigated(bar, seed, all_layers=True),
}
_IN_THE_PAPER = {
    "Plain fine-tuning, the paper's recipe": paper.TABLE_1["plain"],
    "B2T with GroupDRO": paper.TABLE_1["b2t"],
    "mitigate, all layers": paper.TABLE_1["ours"],
}


def accuracy(bar: Bar, weights: Path) -> float:
    if not (kept := weights.with_suffix(".test.npy")).exists():
        np.save(kept, outputs(bar.network(weights), bar.test)[0])
    return 100 * float((np.load(kept) == bar.labels(bar.test)).mean())


def study(bar: Bar, seeds: Sequence[int]) -> None:
    results = {arm: [accuracy(bar, run(bar, s)) for s in seeds] for arm, run in ARMS.items()}
    print_table(
        ["Training", "Test accuracy", "By seed", "Table 1"],
        [
            [
                arm,
                f"{np.mean(figures):.2f} ± {np.std(figures, ddof=len(seeds) > 1):.2f}",
                ", ".join(f"{figure:.1f}" for figure in figures),
                _IN_THE_PAPER.get(arm, ""),
            ]
            for arm, figures in results.items()
        ],
    )
    ours = np.mean(results["mitigate, all layers"])
    for arm in list(ARMS)[:3]:
        print(f"mitigate, all layers, less {arm.lower()}: {ours - np.mean(results[arm]):+.2f}")
