"""Tells a column that only says the label again, or what the model answered.

Leaving a column out can hide a confound, so each test asks for plain evidence. That a column is
tied to the class is none: so is a hospital that gave all the images of one class.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import rankdata

from auditor.analyses.shared.words import stem
from auditor.arrays import Floats
from auditor.data.tables.reader import parse_number
from auditor.stats.association import correlations
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.outcomes import Classified

_NEARLY_ALL = 0.95
_HANDFUL = 5
_ROUNDING = 0.006
"""A table may give a probability to two decimals."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CODE = _set("id ids uid uuid guid idx index no nr num number code key ref")
_FILLER = _CODE | _set("name names is has of the text str int type value")
_LABEL = _set(
    "label labels class classes classification subclass superclass category subcategory target y "
    "truth gt diagnosis diagnoses dx finding findings pathology disease defect species breed "
    "synset wnid"
)
_LABEL_FILLER = _FILLER | _set(
    "fine coarse sub super true ground original orig raw encoded binary final onehot one hot"
)
_NOTHING = re.compile(r"no\b.*|non\b.*|not\b.*|none|normal|healthy|negative|ok|good|0")
_GENERIC = _set("yes no true false positive negative other")
_OUTPUT = _set(
    "pred preds predicted prediction predictions prob probs proba probability probabilities "
    "logit logits softmax argmax yhat misclassified"
)
_MAYBE_OUTPUT = _set(
    "p hat score scores conf confidence correct incorrect wrong error loss entropy output outputs "
    "answer top"
)
_OUTPUT_FILLER = _FILLER | _LABEL | _set("model max was true")


class Column:
    def __init__(
        self,
        name: str,
        cells: Sequence[str | None],
        labels: Iterable[int],
        classes: Sequence[str],
        answered: Classified | None = None,
    ) -> None:
        """`answered` has the model's outputs for the same rows."""
        self._cells, self._answered = cells, answered
        self._words = [word for word in _words(name) if not word.isdigit()]
        self._all_words, self._classes = _words(name), classes
        pairs = zip(cells, labels, strict=True)
        self._pairs = Counter((cell, label) for cell, label in pairs if cell is not None)
        self._counts = Counter(cell for cell in cells if cell is not None)

    @property
    def holds_codes(self) -> bool:
        """Whether its numbers, as those of `site_id`, measure nothing."""
        return bool(self._words) and self._words[-1] in _CODE - {"index", "number", "num"}

    def why_not_tried(self, *, or_empty: bool = False) -> str | None:
        """`or_empty` says that its empty cells count as a value too."""
        reasons = (
            (lambda: not self._counts, "It has no values."),
            (lambda: len(self._counts) == 1 and not or_empty, "It has only one value."),
            (self._is_output, "It holds a model's outputs."),
            (self._restates_label, "It restates the label."),
            (self._counts_rows, "It numbers the rows."),
        )
        return next((reason for applies, reason in reasons if applies()), None)

    def _share(self, test: Callable[[str], object]) -> float:
        return sum(n for value, n in self._counts.items() if test(value)) / self._counts.total()

    def _is_named(self, by: frozenset[str], beside: frozenset[str]) -> bool:
        return not by.isdisjoint(self._words) and set(self._words) <= by | beside

    def _names_a_class(self, beside: frozenset[str]) -> bool:
        """As `is_cat` does, or `defect` where a class is `defective`."""
        own = _stems(word for word in self._all_words if word not in beside)
        return bool(own) and own in self._class_stems

    @property
    def _class_stems(self) -> set[tuple[str, ...]]:
        return {_stems(_words(name)) for name in self._classes}

    def _is_output(self) -> bool:
        """A name such as `score` or `error` may as well be about the picture."""
        if self._answered is not None and self._equals_an_output(self._answered):
            return True
        if not self._is_named_as_output():
            return False
        if self._answered is None or not _OUTPUT.isdisjoint(self._words):
            return True
        return self._follows_an_output(self._answered)

    @cached_property
    def _numbers(self) -> Floats:
        known = {cell: parse_number(cell) for cell in self._counts}
        return np.array([known[cell] if cell else None for cell in self._cells], dtype=float)

    def _beside_probabilities(self, answered: Classified) -> tuple[Floats, Floats]:
        """Its numbers, and the probabilities there of the answer, the label and a few classes."""
        rows, logs = np.flatnonzero(~np.isnan(self._numbers)), answered.log_probabilities
        chosen = [logs[rows, each[rows]] for each in (answered.predictions, answered.labels)]
        chosen += list(logs[rows].T) if logs.shape[1] <= FEW_CLASSES else []
        return self._numbers[rows], np.exp(np.column_stack(chosen), dtype=float)

    def _equals_an_output(self, answered: Classified) -> bool:
        """Merely going with the answers is what a shortcut does, so that is not enough."""
        said = set(zip(self._cells, answered.predictions.tolist(), strict=True))
        if all(cell is None or _is_kind_of(cell, self._classes[n], whole=True) for cell, n in said):
            return not self._restates_label()
        numbers, probabilities = self._beside_probabilities(answered)
        is_close = np.abs(probabilities - numbers[:, None]) <= _ROUNDING
        return bool((numbers % 1).any() and is_close.all(axis=0).any())

    def _follows_an_output(self, answered: Classified) -> bool:
        numbers, probabilities = self._beside_probabilities(answered)
        if len(set(numbers)) > len(self._classes):
            ranks = rankdata(np.c_[numbers, probabilities], axis=0) - (len(numbers) + 1) / 2
            return bool(np.abs(correlations(ranks[:, 1:], ranks[:, 0])).max() >= _NEARLY_ALL)
        for told in (answered.predictions, answered.predictions == answered.labels):
            pairs = [p for p in zip(self._cells, told.tolist(), strict=True) if p[0] is not None]
            if _decides(Counter(pairs)) and _decides(Counter(p[::-1] for p in pairs)):
                return True
        return False

    def _is_named_as_output(self) -> bool:
        either = _OUTPUT | _MAYBE_OUTPUT
        if self._is_named(either, _OUTPUT_FILLER):
            return True
        # A `clinical probability` of `low` or `high` is a person's, and no model's answer.
        if _OUTPUT.intersection(self._words[-1:]) and self._share(self._could_be_output) > 1 / 2:
            return True
        is_graded = self._share(lambda value: (parse_number(value) or 0) % 1) > 0
        if either.isdisjoint(self._words):
            return is_graded and self._names_a_class(frozenset())
        classes = {name.casefold() for name in self._classes} - _GENERIC
        return self._names_a_class(either | _OUTPUT_FILLER) or (
            not _OUTPUT.isdisjoint(self._words)
            and (is_graded or self._share(lambda value: value.casefold() in classes) == 1)
        )

    def _could_be_output(self, value: str) -> bool:
        if value.lower() in _GENERIC or parse_number(value) is not None:
            return True
        return any(_is_kind_of(value, name) for name in self._classes)

    def _restates_label(self) -> bool:
        pairs = self._pairs
        if self._answered is not None and self._answered.case != "image":
            return False  # All have one label, so a column such as `species` says something else.
        if not (_decides(pairs) or _decides(Counter({p[::-1]: n for p, n in pairs.items()}))):
            return False
        if self._is_named(_LABEL, _LABEL_FILLER) or self._names_a_class(_LABEL_FILLER | _LABEL):
            return True
        # Otherwise its values must name their class, or say that there is nothing to name.
        named = sum(n for (v, label), n in pairs.items() if _is_kind_of(v, self._classes[label]))
        empty = sum(
            n
            for (value, label), n in pairs.items()
            if _NOTHING.fullmatch(value.lower()) and not _is_kind_of(value, self._classes[label])
        )
        return named > 0 and named + empty >= _NEARLY_ALL * pairs.total()

    def _counts_rows(self) -> bool:
        """Then it says how the table was sorted, which is often by the label or by the score."""
        if max(self._counts.values()) > 1 or self._share(str.isdecimal) < 1:
            return False
        numbers = [parse_number(value) or 0 for value in self._counts]
        return max(numbers) - min(numbers) < _HANDFUL * len(numbers)


def _words(text: str) -> list[str]:
    """`PatientID` has two, and so has `top1`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(stem, words))


def _is_kind_of(value: str, name: str, *, whole: bool = False) -> bool:
    """As `viral pneumonia` and `Edema|Pneumonia` are of `pneumonia`, but not `pneumonia ward`."""
    own = _words(name)
    if not own or name.lower() in _GENERIC or name.isdigit():
        return False
    if whole:
        return _words(value) == own
    return any(_words(part)[-len(own) :] == own for part in [value, *re.split(r"[|;,+/]", value)])


def _decides(pairs: Counter[Any]) -> bool:
    """Whether the first of a pair tells the second, but for a few slips.

    Where one class has nearly all the images, any column makes few. So it must beat a blind guess.
    """
    commonest: dict[object, int] = defaultdict(int)
    seconds = Counter[object]()
    for (first, second), count in pairs.items():
        commonest[first] = max(commonest[first], count)
        seconds[second] += count
    told, guessed = sum(commonest.values()), max(seconds.values(), default=0)
    return told >= max(_NEARLY_ALL * pairs.total(), (guessed + pairs.total()) / 2)
