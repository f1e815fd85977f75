"""What can be said of images that have objects in place of one label each."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from auditor.analyses.data_quality.comparisons import find_differences
from auditor.analyses.data_quality.description import conflicting_rows, describe
from auditor.analyses.data_quality.traits import (
    SMALLEST,
    Both,
    Trait,
    compared_sample,
    metadata_traits,
)
from auditor.analyses.inputs import Inputs
from auditor.analyses.shared.stand_ins import StandIns
from auditor.data.dataset import Dataset
from auditor.record.data_quality import DataQuality, SetDescription
from auditor.spec.schema import Spec

NO_TRAINING_DATA = (
    "The training data was not examined, because the audit's settings (the spec) do not name it "
    "in `data.train`."
)
_NO_LABELS = (
    "The audit did not look for wrong or missing boxes, unusual images, patterns, or things that "
    "are linked to a class in the training data. Those checks need one label for each image."
)


def examine_objects(spec: Spec, inputs: Inputs, stand_ins: StandIns) -> dict[str, DataQuality]:
    data, classes = inputs.data, inputs.model.info.classes
    audit, train, fewest = data.audit, data.train, spec.groups.min_size
    own = _describe(audit, classes, fewest, len(data.conflicts))
    found = partial(DataQuality, min_size=fewest, audit=own, has_labels=False)
    if train is None:
        return {"data_quality": found(not_assessed=[NO_TRAINING_DATA, _NO_LABELS])}
    sample = compared_sample(train)
    both = Both(_as_one_class(audit), _as_one_class(sample))
    traits, columns = metadata_traits(
        both,
        classes=[""],
        unit=spec.data.unit,
        ignore=spec.data.ignore,
        fewest=fewest,
        stand_ins=stand_ins,
    )
    has_class, known = np.vstack([audit.labels, sample.labels]) > 0, np.ones(len(both.labels), bool)
    traits += [
        Trait(f"class = {name}", "class", both, shown, known)
        for name, shown in zip(classes, has_class.T, strict=True)
        if max(shown[both.in_training].mean(), shown[~both.in_training].mean()) >= SMALLEST
    ]
    compared = found(
        train=_describe(train, classes, fewest, _conflicts(train)),
        differences=[entry for _, entry in find_differences(traits, fewest=fewest)],
        columns_compared=columns,
        train_compared=len(sample),
        not_assessed=[_NO_LABELS],
    )
    return {"data_quality": compared}


def _as_one_class(images: Dataset) -> Dataset:
    return replace(images, labels=np.zeros(len(images), dtype=np.int64))


def _conflicts(images: Dataset) -> int:
    """Files whose identical copy has other numbers of objects."""
    counts = np.unique(images.labels, axis=0, return_inverse=True)[1].ravel()
    return len(conflicting_rows(replace(images, labels=counts)))


def _describe(
    images: Dataset, classes: Sequence[str], fewest: int, conflicts: int
) -> SetDescription:
    """An image counts for each class of which it has an object."""
    rows, labels = np.nonzero(images.labels)
    described = partial(describe, fewest=fewest, conflicts=conflicts)
    whole = described(_as_one_class(images), classes=[""])
    by_class = described(replace(images.take(rows.tolist()), labels=labels), classes=classes)
    return whole.model_copy(update={"classes": by_class.classes, "thin": by_class.thin})
