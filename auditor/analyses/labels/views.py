"""One label of a multi-label audit, as a two-class audit that every analysis can run on."""

from dataclasses import replace

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import Inputs
from auditor.arrays import Ints
from auditor.data.dataset import UNKNOWN, AuditData, Dataset, Lost
from auditor.models.interface import own_columns
from auditor.spec.schema import Spec
from auditor.spec.text import loose
from auditor.tasks.classifying import label_answers, shipped_scores

_CELLS = {1: "yes", 0: "no", UNKNOWN: None}


class LabelView(Audit):
    """It has the images whose label is known. The model's outputs, the instruments and the
    images' vectors are those of the whole audit."""

    def __init__(self, whole: Audit, label: str) -> None:
        self.label, model = label, whole.model.of_label(label)
        self._marks = _sets(whole.data)[:, whole.classes.index(label)]
        self.rows = _known(whole.data.audit, self._marks)
        """Its images, as rows of the whole audit."""
        sides, previous = model.info.classes, whole.inputs.previous
        inputs: Inputs = replace(
            whole.inputs.take(self.rows),
            model=model,
            data=self._data(whole.data, whole.classes),
            previous=previous and previous.of_label(label, sides),
        )
        gallery = whole.gallery.with_classes(sides)
        super().__init__(_spec(whole.spec, whole.classes), inputs, gallery, cache=whole.cache)
        self.instruments, self.whole = whole.instruments, whole
        images = whole.images.take(self.rows)
        self.images = replace(
            images,
            labels=self.data.audit.labels,
            log_probabilities=own_columns(images.log_probabilities, model.info),
            scores=shipped_scores(images.log_probabilities, model.info),
        )

    def _data(self, data: AuditData, labels: list[str]) -> AuditData:
        marks, audit = self._marks, self._dataset(data.audit, _sets(data), labels)
        train = data.train and self._dataset(data.train, _sets(data), labels)
        in_audit = {row: position for position, row in enumerate(self.rows)}
        # The original's label may be unknown, so it keeps its row of the whole training data.
        near = {in_audit[row]: of for row, of in data.near_copies.items() if row in in_audit}
        unknown = [
            Lost(None, {name: cells[row] for name, cells in data.audit.attributes.items()}, False)
            for row in range(len(data.audit))
            if row not in in_audit
        ]
        lost = [
            image._replace(label=None if marks[image.label] == UNKNOWN else int(marks[image.label]))
            if image.label is not None
            else image
            for image in data.lost
        ]
        counts = {"n": len(audit), "unknown": len(unknown), "near_copies": len(near)}
        return replace(
            data,
            audit=audit,
            train=train or None,
            summary=data.summary.model_copy(update=counts | {"units": len(set(audit.units))}),
            lost=[*lost, *unknown],
            near_copies=near,
            label_sets=None,
        )

    def _dataset(self, images: Dataset, sets: Ints, labels: list[str]) -> Dataset:
        """The other labels become metadata, so the search finds it if the answers follow one."""
        known = images.take(_known(images, self._marks))
        others = {
            name: [_CELLS[mark] for mark in sets[known.labels, position].tolist()]
            for position, name in enumerate(labels)
            if name != self.label
        }
        taken = set(map(loose, labels))
        rest = {name: cells for name, cells in known.metadata.items() if loose(name) not in taken}
        return replace(
            known,
            labels=self._marks[known.labels],
            metadata=others | rest,
            other_labels=tuple(others),
        )


def truths_of(whole: Audit) -> Ints:
    """Images by labels: 1, 0 or `UNKNOWN`."""
    return _sets(whole.data)[whole.data.audit.labels]


def answers_of(whole: Audit) -> Ints:
    return label_answers(whole.images.log_probabilities, whole.model.info)


def _sets(data: AuditData) -> Ints:
    assert data.label_sets is not None
    return data.label_sets


def _known(images: Dataset, marks: Ints) -> list[int]:
    return np.flatnonzero(marks[images.labels] != UNKNOWN).tolist()


def _spec(spec: Spec, labels: list[str]) -> Spec:
    """Each label gets an equal share of the bound on false alarms."""
    search = spec.search.model_copy(update={"alpha": spec.search.alpha / len(labels)})
    return spec.model_copy(update={"search": search, "focus": []})
