"""Any number of labels for each image: each label is a problem with two classes."""

from dataclasses import replace

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.dataset import UNKNOWN, AuditData, Dataset, Lost
from auditor.errors import InputError
from auditor.models.interface import Outputs
from auditor.spec.schema import Spec
from auditor.spec.text import listed, loose
from auditor.tasks.interface import Problem, Task
from auditor.tasks.multi_label.truth import name_of_set
from auditor.tasks.outcomes import Readout

_CELLS = {1: "yes", 0: "no", UNKNOWN: None}


class MultiLabel(Task):
    classes_in_words = "labels, each judged by itself"
    why_last_layer_only = "A multi-label model is retrained in its last layer."

    @property
    def problem_names(self) -> list[str]:
        return self.model.classes

    @property
    def after_retraining(self) -> list[str]:
        return [
            "Each retrained label's threshold now weighs its misses and false alarms alike. Check "
            "`model.thresholds` again. The other labels are unchanged."
        ]

    def check_truth(self, spec: Spec, data: AuditData) -> None:
        unknown = data.audit.labels[data.rows_without_near_copies] == UNKNOWN
        if blank := [self.model.classes[n] for n in np.flatnonzero(unknown.all(axis=0))]:
            raise InputError(
                f"{spec.where('data', 'audit')}: no audit image is known to have or to lack "
                f"{listed(blank)}. An empty or uncertain cell is unknown, never absent. "
                "Fill in 1 or 0, or say what such cells mean, as in "
                'data.values: {label: {"": absent, -1: unknown}}.'
            )

    @property
    def readouts(self) -> list[Readout]:
        each = map(self.model.of_problem, self.model.problems().values())
        return [Readout(own.classes, own.decision, output) for output, own in enumerate(each)]

    def data_of_problems(self, data: AuditData) -> list[AuditData]:
        return [self._data(data, label) for label in range(len(self.model.classes))]

    def problems(self, data: AuditData, outputs: Outputs) -> list[Problem]:
        """Each has the images for which its label is known."""
        problems = []
        for label, readout in enumerate(self.readouts):
            rows, own = _known(data.audit, label), self._data(data, label)
            answers = readout.classified(own.audit, outputs.take(rows))
            problems.append(
                Problem(self.model.classes[label], readout, own, answers, np.array(rows))
            )
        return problems

    def in_words(self, table: Ints) -> list[str]:
        return [name_of_set(tuple(marks), self.model.classes) for marks in table.tolist()]

    def class_scores(self, log_probabilities: Floats) -> Floats:
        return log_probabilities[:, 1::2]

    def _data(self, data: AuditData, label: int) -> AuditData:
        audit, train = self._cases(data.audit, label), data.train and self._cases(data.train, label)
        own = {row: case for case, row in enumerate(_known(data.audit, label))}
        # The original's label may be unknown, so it keeps its row of the whole training data.
        near = {own[row]: original for row, original in data.near_copies.items() if row in own}
        unknown = [
            Lost(None, {name: cells[row] for name, cells in data.audit.attributes.items()}, False)
            for row in range(len(data.audit))
            if row not in own
        ]
        marks = [UNKNOWN if i.label is None else np.take(i.label, label).item() for i in data.lost]
        lost = [
            image._replace(label=None if mark == UNKNOWN else mark)
            for image, mark in zip(data.lost, marks, strict=True)
        ]
        counts = {"n": len(audit), "unknown": len(unknown), "near_copies": len(near)}
        return replace(
            data,
            audit=audit,
            train=train or None,
            summary=data.summary.model_copy(update=counts | {"units": len(set(audit.units))}),
            lost=[*lost, *unknown],
            near_copies=near,
        )

    def _cases(self, images: Dataset, label: int) -> Dataset:
        """The other labels become metadata, so the search finds it if the answers follow one."""
        known = images.take(_known(images, label))
        others = {
            name: [_CELLS[mark] for mark in known.labels[:, position].tolist()]
            for position, name in enumerate(self.model.classes)
            if position != label
        }
        taken = set(map(loose, self.model.classes))
        rest = {name: cells for name, cells in known.metadata.items() if loose(name) not in taken}
        return replace(
            known, labels=known.labels[:, label], metadata=others | rest, other_labels=tuple(others)
        )


def _known(images: Dataset, label: int) -> list[int]:
    return np.flatnonzero(images.labels[:, label] != UNKNOWN).tolist()


TASK = MultiLabel
