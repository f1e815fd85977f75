"""Any two bundles in pairs, for `auditor diff`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from auditor.data.tables.writing import csv_text
from auditor.errors import InputError
from auditor.pairing.cases import EarlierAnswers, read_cases
from auditor.pairing.changes import changes_of, worsening, worsening_of_the_worst
from auditor.pairing.pairs import Pairs
from auditor.record.base import Estimate
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_bytes
from auditor.record.pairing import Change, Pairing
from auditor.record.tasks import problems_of


@dataclass(frozen=True)
class Paired:
    """One problem's changes. Each is how much worse a figure is, or None if it has no pairs."""

    counted: Pairing
    pairs: Pairs | None = None
    """Without the annexes, there are only the figures that the newer record kept."""
    _measured: dict[tuple[str, str | None], list[Change]] = field(default_factory=dict)

    def of(
        self, measure: str, class_: str | None, attribute: str | None = None, *, mean: bool = False
    ) -> Estimate | None:
        known = self.counted
        if self.pairs and (attribute is None or attribute in self.pairs.now.groups):
            if (key := (measure, attribute)) not in self._measured:
                self._measured[key] = changes_of(self.pairs, *key)
            known = known.model_copy(update={"changes": self._measured[key]})
        return known.worsening(measure, class_, attribute, mean=mean)

    def of_worst_class(self, measure: str, attribute: str) -> Estimate | None:
        if self.pairs is None or attribute not in self.pairs.now.groups:
            return None
        return worsening_of_the_worst(self.pairs, measure, attribute)

    def of_group(self, attribute: str, group: str) -> Estimate | None:
        if self.pairs is None or (values := self.pairs.now.groups.get(attribute)) is None:
            return None
        rows = np.array([value == group for value in values])[self.pairs.rows]
        return worsening(self.pairs, "accuracy", rows=rows)

    def of_trial(self, trial: str, class_: str) -> Estimate | None:
        if self.pairs is None or trial not in self.pairs.sides[1].trials:
            return None
        return worsening(
            self.pairs, "robustness", self.pairs.now.classes.index(class_), trial=trial
        )


def pair_bundles(old: Bundle, new: Bundle) -> dict[str, Paired]:
    """By problem, for those that can be paired."""
    paired, earlier, previous = {}, EarlierAnswers.of(old), new.record.previous
    if previous and previous.record_digest == digest_bytes(old.record_bytes):
        kept = {own.name: own.measurements.pairing for own in problems_of(new.record)}
        paired = {name: Paired(pairing) for name, pairing in kept.items() if pairing}
    for name, now in read_cases(new).items():
        cases = earlier.cases(name, now, new.record.data.digest)
        if pairs := cases and Pairs.of(cases, now):
            paired[name] = Paired(pairs.counted([]), pairs)
    return paired


def changed_images_csv(paired: Mapping[str, Paired]) -> str:
    paired = {name: own for name, own in paired.items() if own.counted.case != "box"}
    if not paired or not all(own.pairs for own in paired.values()):
        raise InputError(
            "The images cannot be listed. That needs both annexes, and mostly the same images. "
            "Audit both models on the same data."
        )
    images = (image for own in paired.values() if own.pairs for image in own.pairs.changed())
    rows = [(i.name, i.label, i.before, i.now, "mended" if i.mended else "broken") for i in images]
    return csv_text([("path", "label", "before", "now", "change"), *rows])
