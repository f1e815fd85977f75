"""TCAV scores for each attribute's concepts, and Tong and Kagal's M4."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from auditor.analyses.gradcam.features import MOST_CLASSES, MOST_GROUPS, limits_note
from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.inputs import Inputs
from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.shared.explain_inputs import MOST_EXAMPLES
from auditor.analyses.shared.layers import Layer, NotAvailableError
from auditor.analyses.shared.network import Opened, network_and_layer, scope
from auditor.analyses.tcav.algorithm import LEAST_EXAMPLES, tcav
from auditor.analyses.tcav.concept_sets import (
    find_confound,
    gather_examples,
    nearest_value,
    set_aside,
)
from auditor.arrays import Floats, Ints
from auditor.data.dataset import Dataset
from auditor.instruments.images import ImageFile, files_of
from auditor.models.interface import AuditedModel
from auditor.models.torch_model import TorchModel
from auditor.record.explanations import Explanation, TcavCell, TcavConcept, TcavMetrics
from auditor.record.phrases import amount, names, quoted
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.stats.explanation_metrics import mean_gap
from auditor.stats.sampling import commonest, in_turn

SCORED_A_CLASS = 50
_FEWEST_SCORED = 5
_MOST_IN_ALL = 400
"""Examples of one attribute. Their activations are held in memory together."""
_WEAK_ACCURACY = 0.7


@dataclass(frozen=True)
class ConceptSets:
    examples: dict[str, list[ImageFile]]
    free: Ints
    """Rows that may be scored: they share no unit with any example."""
    rows: dict[str, Ints] = field(default_factory=dict)
    """Of the examples, where they are the audit's own images."""
    others: list[ImageFile] = field(default_factory=list)
    """Counterexamples for a lone concept."""
    notes: list[str] = field(default_factory=list)


def run(
    model: AuditedModel,
    groupings: Groupings,
    cache: Cache,
    warnings: list[str],
    gradcam: Result | None,
) -> Result:
    named, scores = [g.name for g in groupings.every], {}
    for attribute in dict.fromkeys([*named, *groupings.inputs.explain.concepts]):
        try:
            network, layer = network_and_layer(model, groupings.spec, cache, "tcav_layer")
            scores[attribute] = measure_tcav(network, layer, attribute, groupings, cache)
        except NotAvailableError as error:
            scores[attribute] = TcavMetrics(m4=None, scores={}, reason=str(error))
        warnings += scores[attribute].confounds
    maps = {k: own.gradcam for k, own in gradcam.record["explanations"].items()} if gradcam else {}
    explanations = {k: Explanation(gradcam=maps.get(k), tcav=v) for k, v in scores.items()}
    reason = (
        model.why_no_gradients
        or " ".join(dict.fromkeys(found.reason for found in scores.values() if found.reason))
        or (
            "The audit's settings (the spec) name no groups and no folders of example pictures "
            "to test."
        )
    )
    ran = any(found.cells for found in scores.values())
    return Result(record={"explanations": explanations}, not_assessed=None if ran else reason)


def measure_tcav(
    model: TorchModel, layer: Layer, attribute: str, groupings: Groupings, cache: Cache
) -> TcavMetrics:
    """Raise NotAvailableError if there are too few images."""
    problem, seed, labels = groupings.problem, groupings.spec.seed, groupings.problem.cases.labels
    own = next((g for g in groupings.every if g.name == attribute), None)
    groups = own.labels().best if own else np.full(len(labels), -1)
    folders = groupings.inputs.explain.concepts.get(attribute, {})
    sets = concept_sets(problem.cases, folders, own, seed=seed)
    classes = commonest(values=labels, most=MOST_CLASSES)
    scored = {
        class_index: in_turn(rows=rows, by=groups)[:SCORED_A_CLASS]
        for class_index in classes
        if len(rows := sets.free[labels[sets.free] == class_index]) >= _FEWEST_SCORED
    }
    if not scored:
        raise NotAvailableError(
            "Too few images are left to score, once some are set aside as examples of the concepts."
        )

    files = {problem.readout.column(c): files_of(problem.cases, rows) for c, rows in scored.items()}
    table = _run(model, layer, sets, files, cache, seed)
    concepts = [
        TcavConcept(name=name, examples=len(files), cav_accuracy=table[0, i, 0])
        for i, (name, files) in enumerate(sets.examples.items())
    ]
    cells = [
        TcavCell(
            class_=problem.classes[class_index],
            concept=name,
            n=len(rows),
            score=score,
            runs=runs,
            p=p,
        )
        for (class_index, rows), of_class in zip(scored.items(), table.tolist(), strict=True)
        for name, (_, p, score, *runs) in zip(sets.examples, of_class, strict=True)
    ]
    notes = [*limits_note(labels, groups if sets.rows else groups[:0]), *sets.notes]
    if few := [
        problem.classes[class_index] for class_index in classes if class_index not in scored
    ]:
        notes.append(f"Too few images of {names(few)} are left to score.")
    if weak := [concept.name for concept in concepts if concept.cav_accuracy < _WEAK_ACCURACY]:
        notes.append(
            f"The scores are rough, because this layer tells {names(weak)} from the other "
            f"examples less than {amount(_WEAK_ACCURACY)} of the time."
        )
    return TcavMetrics(
        m4=mean_gap(values=table[..., 2]),
        scores={
            problem.classes[class_index]: dict(zip(sets.examples, scores, strict=True))
            for class_index, scores in zip(scored, table[..., 2].tolist(), strict=True)
        },
        reason="M4 needs two concepts to compare." if len(concepts) < 2 else None,
        layer=layer.name,
        source="groups" if sets.rows else "folders",
        concepts=concepts,
        cells=cells,
        confounds=list(_confounds(attribute, sets, groupings)),
        notes=notes,
    )


def concept_sets(
    data: Dataset, folders: dict[str, list[ImageFile]], grouping: Grouping | None, *, seed: int
) -> ConceptSets:
    shuffled = np.random.default_rng(seed).permutation(len(data))
    order = in_turn(rows=shuffled, by=data.units)
    if folders:
        return _from_folders(data, folders, order)
    assert grouping is not None
    if grouping.not_assessed:
        raise NotAvailableError(grouping.not_assessed)
    groups, group_names = grouping.labels().best, grouping.names()
    cells = data.labels * (len(group_names) + 1) + groups + 1
    aside = order[set_aside(order=order, cells=cells, units=data.units)[order]]
    largest = commonest(values=groups, most=MOST_GROUPS)
    wanted = [group for group in largest if (groups[aside] == group).sum() >= LEAST_EXAMPLES]
    if len(wanted) < 2:
        raise NotAvailableError(
            f"TCAV needs at least two groups that can each spare {LEAST_EXAMPLES} images as "
            "examples."
        )
    rows = gather_examples(
        rows=aside,
        labels=data.labels,
        groups=groups,
        wanted=wanted,
        most=min(MOST_EXAMPLES, _MOST_IN_ALL // len(wanted)),
        fewest=LEAST_EXAMPLES,
    )
    small = [group_names[group] for group in largest if group not in wanted]
    return ConceptSets(
        examples={group_names[g]: files_of(data, own) for g, own in rows.items()},
        free=order[~np.isin(data.units[order], data.units[np.concatenate([*rows.values()])])],
        rows={group_names[group]: own for group, own in rows.items()},
        notes=[f"There are too few images to make a concept of {names(small)}."] if small else [],
    )


def _from_folders(data: Dataset, folders: dict[str, list[ImageFile]], order: Ints) -> ConceptSets:
    most = max(_MOST_IN_ALL // len(folders), LEAST_EXAMPLES)
    examples = {name: files[:most] for name, files in folders.items()}
    copied = np.isin(data.digests, [file.digest for files in examples.values() for file in files])
    free = order[~np.isin(data.units[order], data.units[copied])]
    if len(examples) > 1:
        return ConceptSets(examples, free)
    aside = free[set_aside(order=free, cells=data.labels, units=data.units)[free]]
    others = in_turn(rows=aside, by=data.labels)[:MOST_EXAMPLES]
    free = free[~np.isin(data.units[free], data.units[others])]
    return ConceptSets(examples, free, others=files_of(data, others))


def _run(
    model: TorchModel,
    layer: Layer,
    sets: ConceptSets,
    files: dict[int, list[ImageFile]],
    cache: Cache,
    seed: int,
) -> Floats:
    """Return classes by concepts by: the vectors' accuracy, p, the score, and each run's."""

    def compute(_: list[None]) -> list[Floats]:
        found = tcav(
            model,
            layer,
            concepts={name: Opened(examples) for name, examples in sets.examples.items()},
            images={class_index: Opened(images) for class_index, images in files.items()},
            others=Opened(sets.others),
            seed=seed,
        )
        by_class = [[found[name][class_index] for name in sets.examples] for class_index in files]
        return [np.array([[[s.cav_accuracy, s.p, s.score, *s.runs] for s in c] for c in by_class])]

    parts = [*sets.examples.values(), sets.others, *files.values()]
    return cache.map(
        compute,
        [None],
        keys=[repr([[file.key for file in part] for part in parts])],
        scope=scope(model, "tcav", layer.name, seed, list(files)),
        batch_size=1,
        description="Scoring concepts with TCAV",
    )[0]


def _confounds(attribute: str, sets: ConceptSets, groupings: Groupings) -> Iterator[str]:
    """Pictures in folders have no labels, so each takes those of the images that it resembles."""
    problem, appearance = groupings.problem, groupings.appearance
    traits = [("class", problem.answers.labels, problem.classes)]
    traits += [
        (f"{quoted(g.name)} group", g.labels().best, g.names())
        for g in groupings.every
        if g.name != attribute and not g.not_assessed
    ]
    parts = [*sets.examples.values(), *([sets.others] if sets.others else [])]
    vectors = (
        [] if sets.rows else [appearance.instruments.scorer.embed_images(files) for files in parts]
    )
    for trait, values, value_names in traits:
        found = [values[rows] for rows in sets.rows.values()] or [
            nearest_value(vectors=part, known=appearance.embeddings, values=values)
            for part in vectors
        ]
        for i, name in enumerate(sets.examples):
            others = np.concatenate([*found[:i], *found[i + 1 :]])
            if confound := find_confound(examples=found[i], others=others):
                yield (
                    f"The TCAV scores for {quoted(name)} ({quoted(attribute)}) may measure "
                    f"something else. Of its examples, {amount(confound.among_examples)} "
                    f"{'are in' if sets.rows else 'look like'} the {trait} "
                    f"{quoted(value_names[confound.value])}, against "
                    f"{amount(confound.among_others)} of the images that they are compared with."
                )
                break


def _work(spec: Spec, inputs: Inputs) -> Work:
    labels = inputs.data.audit.labels
    each = 2 * MOST_EXAMPLES + min(len(np.unique(labels)), MOST_CLASSES) * SCORED_A_CLASS
    attributes = len({*spec.data.attributes, *spec.probes, *spec.explain.concepts})
    return Work(
        classified=0 if inputs.model.why_no_gradients else attributes * min(len(labels), each)
    )


ANALYSIS = Analysis(
    run,
    needs="whole images",
    instruments=lambda spec: ["scorer"] if spec.explain.concepts or spec.probes else [],
    work=_work,
)
