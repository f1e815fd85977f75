"""The two kinds of head: exclusive classes, as a softmax gives, and independent labels.

They have the same methods, which the first documents. The rest of `models` asks the head for what
it needs, and never which task this is.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.errors import InputError
from auditor.models.checkpoints.recorded import Recorded
from auditor.models.errors import MULTI_LABEL, MultiLabelError
from auditor.models.outputs.activation import Activation
from auditor.spec.crosscheck import NO_T_STAR
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, did_you_mean, quoted

SUM_ROUNDING = 0.011


@dataclass(frozen=True)
class ExclusiveClasses:
    """Each image has one class. A lone output stands for the second of two."""

    spec: Spec
    fewest_classes = 2
    probabilities_in_words = "probabilities from 0 to 1 that add up to 1"
    why_no_t_star = None
    label_column_hint = ""
    """Added to the error for a table whose columns would be both the truth and the scores."""

    @property
    def largest_wins(self) -> bool:
        """Whether the answer is simply the class with the largest score."""
        return self.spec.model.decision is None

    def is_paired(self, width: int) -> bool:
        """Whether each of so many outputs stands for two classes: against, then for."""
        return width == 1

    def fewest_outputs(self, classes: int) -> int:
        return 1 if classes == 2 else classes

    def check_activation(self, activation: Activation, width: int) -> None:
        """Raise InputError for a last activation that belongs to the other head."""
        if activation == "sigmoid" and width > 1:
            self.allow_independent_scores()

    def allow_independent_scores(self, evidence: str = "") -> None:
        """Called where the model shows that it scores each class on its own."""
        raise MultiLabelError(f"{self.spec.where('model')}: {evidence}{MULTI_LABEL}")

    def describe(self, width: int, *, probabilities: bool, total: int) -> str:
        """For the record: how the outputs are read."""
        if width == 1:
            return f"one {'probability' if probabilities else 'logit'}, for the second class"
        if total != 1:
            return f"probabilities, from 0 to {total}"
        return "probabilities" if probabilities else "logits, read through a softmax"

    def question(self, width: int) -> str:
        """What to ask where outputs that were taken for logits could be probabilities."""
        if width == 1:
            return (
                "the model's one output is never below 0 on your images, so it could be a logit "
                "or a probability, and the two give different answers. Add `outputs: "
                "probabilities` if it is one from 0 to 1, or else `outputs: logits`."
            )
        return (
            "on your images the model's outputs all lie between 0 and 1 and do not add up to 1. "
            f"If they are logits, add `outputs: logits`. If not, {MULTI_LABEL}"
        )

    def decision_rule(self, classes: list[str], usual: float = 0.5) -> dict[str, Any]:
        """Return the fields of `ModelInfo` that say how scores become answers.

        `usual` is the threshold of each label for which the spec states none.
        """
        if self.spec.model.thresholds:
            raise InputError(
                f"{self.spec.where('model', 'thresholds')}: these are for a model that scores each "
                "class on its own. Set `model.task: multi-label`, or state one threshold under "
                "`model.decision`."
            )
        return {"decision": self.spec.model.decision}

    def require_stated_thresholds(
        self, recorded: Recorded, found: list[float], outputs: dict[str, int]
    ) -> None:
        """An unknown trainer's threshold may not be the one that ships, so the spec must say.

        `found` has one for each output, and `outputs` gives each class's position.
        """
        spec = self.spec
        if len(found) > 1 and not isinstance(recorded.threshold, float) and not spec.model.task:
            raise InputError(
                f"{spec.where('model', 'task')}: the model's file records a threshold for each "
                "output. Set `task: multi-label` if it scores each class on its own, or else "
                "`task: single-label`."
            )
        if len(found) <= 2 and not spec.model.decision:
            raise InputError(
                f"{spec.where('model', 'decision')}: the model's file records a threshold of "
                f"{found[-1]:g}. State the rule that ships, as `decision: {{positive: CLASS, "
                f"threshold: {found[-1]:g}}}`, or with 0.5 if the larger score wins."
            )

    def marks(self, labels: Ints, classes: int) -> Ints:
        """Return a dataset's truth as images by classes: 1, 0 or unknown."""
        return np.eye(classes, dtype=np.int64)[labels]

    def most_answer_codes(self, classes: int) -> int:
        """How many different values a table's column of answers is likely to have."""
        return classes

    def is_stray_score(
        self, column: Floats, scores: Floats, *, are_logits: bool, is_lone: bool
    ) -> bool:
        """Whether a table's column that fits no class would change what `scores` mean.

        `column` has NaN for text. With `is_lone`, one column of scores stands for two classes.
        """
        given, are_hard = column[~np.isnan(column)], are_whole(scores)
        is_graded = not are_whole(given[:, None])
        if are_logits:
            return is_graded or are_hard
        total = 100 if scores.max() > 1 + SUM_ROUNDING else 1
        if given.min() < 0 or given.max() > total:
            return False
        fits = (scores.sum(axis=1) + np.nan_to_num(column) <= total * (1 + SUM_ROUNDING)).all()
        fills_the_rest = bool(fits and given.max() > total * SUM_ROUNDING)
        return fills_the_rest or (is_graded and (is_lone or are_hard))


@dataclass(frozen=True)
class IndependentLabels:
    """Each output is a label, which an image has or lacks whatever its other labels are."""

    spec: Spec
    fewest_classes = 1
    probabilities_in_words = "probabilities from 0 to 1"
    why_no_t_star = NO_T_STAR
    label_column_hint = " If another column lists the true labels, name it in data.columns.label."
    largest_wins = False

    def is_paired(self, width: int) -> bool:
        return True

    def fewest_outputs(self, classes: int) -> int:
        return classes

    def check_activation(self, activation: Activation, width: int) -> None:
        if activation == "softmax":
            raise InputError(
                f"{self.spec.where('model', 'task')}: the model ends in a softmax, so it gives one "
                "class for each image. Remove this key."
            )

    def allow_independent_scores(self, evidence: str = "") -> None:
        pass

    def describe(self, width: int, *, probabilities: bool, total: int) -> str:
        return f"a {'probability' if probabilities else 'logit'} for each label"

    def question(self, width: int) -> str:
        return (
            "the model's outputs are never below 0 on your images, so they could be logits or "
            "probabilities. Add `outputs: probabilities` if they run from 0 to 1, or else "
            "`outputs: logits`."
        )

    def decision_rule(self, classes: list[str], usual: float = 0.5) -> dict[str, Any]:
        spec, stated = self.spec, self.spec.model.thresholds
        if spec.model.decision:
            raise InputError(
                f"{spec.where('model', 'decision')}: a multi-label model has a threshold for each "
                "label. State them as `thresholds: {LABEL: 0.4}`, and remove this key."
            )
        for name in (name for name in stated if name not in classes):
            raise InputError(
                f"{spec.where('model', 'thresholds')}: the model has no label {quoted(name)}."
                f"{did_you_mean(name, classes)} Its labels are {bare_list(classes)}."
            )
        thresholds = {name: stated.get(name, usual) for name in classes}
        return {"decision": None, "task": spec.model.task, "thresholds": thresholds}

    def require_stated_thresholds(
        self, recorded: Recorded, found: list[float], outputs: dict[str, int]
    ) -> None:
        stated, theirs = self.spec.model.thresholds, {k: found[n] for k, n in outputs.items()}
        if any(at != recorded.label_threshold and k not in stated for k, at in theirs.items()):
            line = json.dumps(theirs | stated, ensure_ascii=False)
            raise InputError(
                f"{self.spec.where('model', 'thresholds')}: the model's file records a threshold "
                f"of {bare_list([f'{at:g}' for at in dict.fromkeys(theirs.values())])}. State "
                f"those that ship, for each label, as in `thresholds: {line}`."
            )

    def marks(self, labels: Ints, classes: int) -> Ints:
        return labels

    def most_answer_codes(self, classes: int) -> int:
        return max(classes, 2) + 1  # One is for no label.

    def is_stray_score(
        self, column: Floats, scores: Floats, *, are_logits: bool, is_lone: bool
    ) -> bool:
        # Another label's score takes nothing from these, unless they are really the truth.
        given = column[~np.isnan(column)]
        return bool(are_whole(scores) and not are_whole(given[:, None]) and given.max() <= 1)


Head = ExclusiveClasses | IndependentLabels


def head_of(spec: Spec) -> Head:
    return IndependentLabels(spec) if spec.model.is_multi_label else ExclusiveClasses(spec)


def are_whole(values: Floats) -> bool:
    return all((column == column.round()).all() for column in values.T)
