"""One class for each image: the whole audit is one problem."""

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.dataset import AuditData
from auditor.models.interface import Outputs
from auditor.tasks.interface import Problem, Task
from auditor.tasks.outcomes import Readout


class SingleLabel(Task):
    @property
    def readouts(self) -> list[Readout]:
        return [Readout(self.model.classes, self.model.decision)]

    @property
    def after_retraining(self) -> list[str]:
        note = "Retraining moves the probabilities. Choose `model.decision` again."
        return [note] if self.model.decision else []

    def problems(self, data: AuditData, outputs: Outputs) -> list[Problem]:
        (readout,) = self.readouts
        answers = readout.classified(data.audit, outputs)
        return [Problem(None, readout, data, answers, np.arange(len(data.audit)))]

    def in_words(self, table: Ints) -> list[str]:
        return [self.model.classes[n] for n in table.ravel().tolist()]

    def class_scores(self, log_probabilities: Floats) -> Floats:
        return log_probabilities


TASK = SingleLabel
