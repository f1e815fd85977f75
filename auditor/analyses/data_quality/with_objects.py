"""What can be said of images that have objects in place of one label each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditor.analyses.data_quality.comparisons import find_differences
from auditor.analyses.data_quality.description import conflicting_rows, describe
from auditor.analyses.data_quality.traits import SMALLEST, Both, Trait, metadata_traits
from auditor.analyses.shared.stand_ins import StandIns
from auditor.data.dataset import AuditData, Dataset
from auditor.record.data_quality import DataQuality, SetDescription
from auditor.spec.schema import Spec

NO_TRAINING_DATA = "The training data was not examined, because the spec has no `data.train`."
_NO_LABELS = (
    "Wrong or missing boxes, odd images, patterns, and what goes with a class in training were not "
    "looked for. Those need one label for each image."
)


def examine_objects(
    data: AuditData, classes: Sequence[str], spec: Spec, stand_ins: StandIns, most: int
) -> DataQuality:
    """Up to `most` training images are compared with the audit's."""
    audit, train, fewest = data.audit, data.train, spec.groups.min_size
    own = _describe(audit, classes, fewest).model_copy(update={"conflicts": len(data.conflicts)})
    found = DataQuality(min_size=fewest, audit=own, has_labels=False, not_assessed=[_NO_LABELS])
    if train is None:
        return found.model_copy(update={"not_assessed": [NO_TRAINING_DATA, _NO_LABELS]})
    sample = train.take(np.sort(np.argsort(train.digests, kind="stable")[:most]).tolist())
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
    update = {
        "train": _describe(train, classes, fewest),
        "differences": [entry for _, entry in find_differences(traits, fewest=fewest)],
        "columns_compared": columns,
        "train_compared": len(sample),
    }
    return found.model_copy(update=update)


def _as_one_class(images: Dataset) -> Dataset:
    return replace(images, labels=np.zeros(len(images), dtype=np.int64))


def _describe(images: Dataset, classes: Sequence[str], fewest: int) -> SetDescription:
    """An image counts for each class of which it has an object."""
    rows, labels = np.nonzero(images.labels)
    counts = np.unique(images.labels, axis=0, return_inverse=True)[1].ravel()
    whole = describe(_as_one_class(images), classes=[""], fewest=fewest)
    by_class = describe(
        replace(images.take(rows.tolist()), labels=labels), classes=classes, fewest=fewest
    )
    conflicts = len(conflicting_rows(replace(images, labels=counts)))
    return whole.model_copy(
        update={"classes": by_class.classes, "thin": by_class.thin, "conflicts": conflicts}
    )
