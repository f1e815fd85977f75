"""What a problem counts, and the words that a rule's sentences have for it."""

from typing import NamedTuple, Self

from auditor.policy.steps import LIKE_THESE
from auditor.record.performance import Case
from auditor.record.phrases import counted, plural_of, roughly
from auditor.record.schema import Measurements

_VERBS: dict[Case, tuple[str, str]] = {
    "image": ("recognise", "recognised"),
    "object": ("find", "found"),
    "box": ("get right", "that are right"),
}


class Counting(NamedTuple):
    noun: Case = "image"
    images_each: float = 1
    """How many of the audit's images it takes, on average, to give one case."""

    @classmethod
    def of(cls, measurements: Measurements) -> Self:
        if (case := measurements.performance.case) == "image":
            return cls()
        return cls(case, images_in(measurements) / max(measurements.data.n, 1))

    @property
    def nouns(self) -> str:
        return plural_of(self.noun)

    def fill(self, text: str, **more: object) -> str:
        """As in "{find} the {cases}", and "the {cases} {found}"."""
        find, found = _VERBS[self.noun]
        return text.format(cases=self.nouns, find=find, found=found, **more)

    def images(self, cases: int) -> int:
        return roughly(cases * self.images_each)

    def more(self, cases: int, of: str = "") -> str:
        """Follows "add". Objects and boxes come in whole images, so only those are counted."""
        images = f"about {counted(self.images(cases), 'more image')}"
        if self.noun == "image" or not of:
            return f"{images} {of or LIKE_THESE}"
        return f"{images} {LIKE_THESE}, to get more {self.nouns} {of}"

    def in_units(self, count: int, opening: str = "") -> str:
        """What a group needs, where no column names the units."""
        images = opening + counted(count, "image")
        return images if self.noun == "image" else f"{self.nouns} in {images}"


IMAGES = Counting()


def images_in(measurements: Measurements) -> int:
    """Those that its figures are from, with a case in them or not."""
    data, performance = measurements.data, measurements.performance
    if performance.case == "image":
        return performance.n
    return data.listed - data.skipped - data.overlapping
