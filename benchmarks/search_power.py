"""Whether an effect of the size that a report calls detectable is found four times in five.

Each audit draws real images, a third of which have a real trait, and fits its patterns afresh. The
model is simulated, so that the trait's true effect is known.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtri

from auditor.analyses.shortcuts.merge import merge
from auditor.analyses.shortcuts.power import smallest_detectable_effect
from auditor.analyses.shortcuts.propose import propose
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import NEGLIGIBLE, PREVALENCE, RELIABILITY
from auditor.instruments.vocabulary import built_in_terms
from auditor.stats.within_classes import normal_scores
from auditor.tasks.outcomes import Outcomes
from benchmarks import tasks
from benchmarks.audits import open_audit
from benchmarks.search_tasks import Task

AUDITS, ERRORS = 50, 0.2


def study(all_tasks: dict[str, Task]) -> Iterator[list[object]]:
    yield ["Trait", "Images", "Detectable effect", f"Found, of {AUDITS}"]
    for name, column, value in (("xrays", "view", "AP"), ("staff", "gender", "female")):
        task = all_tasks[name]
        with open_audit(
            tasks.train(task.training(), task.classes), task.classes, task.audit
        ) as audit:
            by_path = {row.path: row.attributes[column] == value for row in task.audit}
            trait = np.array([by_path[path] for path in audit.problem.cases.paths])
            given = audit.appearance.embeddings, audit.appearance.measures
            results = [
                _audit(*given, audit.problem.cases.labels, trait, audit.appearance.reader, seed)
                for seed in range(AUDITS)
            ]
        images, effect, found = np.mean(results, axis=0)
        yield [column, round(images), round(100 * effect), round(found * AUDITS)]


def _audit(embeddings, measures, labels, trait, reader, seed):
    rng, drawn = np.random.default_rng(seed), []
    for own in (labels == 0, labels == 1):
        without = rng.permutation(np.flatnonzero(own & ~trait))[: round(0.9 * (own & ~trait).sum())]
        count = round(len(without) * PREVALENCE / (1 - PREVALENCE))
        drawn += [without, rng.permutation(np.flatnonzero(own & trait))[:count]]
    rows = np.concatenate(drawn)
    labels, trait, units = labels[rows], trait[rows], np.arange(len(rows))
    candidates = propose(
        embeddings=embeddings[rows],
        measures=measures[rows],
        labels=labels,
        reader=reader,
        values=[],
        vocabulary=built_in_terms(),
        keywords=[],
        examples={},
        earlier=[],
    )
    noise, rates = rng.normal(size=len(rows)), np.where(labels, 1 - ERRORS, ERRORS)

    def model(effect):
        """Its answers for class 1 rise by the effect with the trait, in both classes."""
        without = np.clip(rates - PREVALENCE * effect, 0.01, 0.99 - effect)
        leaning = ndtri(without + effect * trait) + noise
        outputs = normal_scores(np.column_stack([-leaning, leaning]), labels)
        outcomes = Outcomes(labels, (leaning > 0).astype(int), units)
        captioned = np.zeros(len(rows), bool)
        scan = Scan(
            candidates=candidates,
            outputs=outputs,
            outcomes=outcomes,
            captioned=captioned,
            seed=seed,
        )
        return outputs, outcomes, scan

    _, outcomes, scan = model(0)
    effect = max(
        smallest_detectable_effect(
            class_index=class_index,
            outcomes=outcomes,
            critical=critical,
            graded=True,
            reliability=RELIABILITY.get(source, RELIABILITY["others"]),
        )
        for source, critical in scan.critical(0.05).items()
        for class_index in (0, 1)
    )
    outputs, outcomes, scan = model(effect)
    merged = merge(
        candidates,
        outputs=outputs,
        outcomes=outcomes,
        scan=scan,
        alpha=0.05,
        least=NEGLIGIBLE,
        tolerance=0.2,
        names_of=lambda _: [],
    )
    found = any(abs((c.split.shown == trait).mean() - 0.5) >= 0.25 for c in merged.causes)
    return len(rows), effect, found
