"""A finding in words, where the cases are objects that are missed or boxes that are false."""

from dataclasses import dataclass

from auditor.analyses.shortcuts.candidates import Candidate
from auditor.analyses.shortcuts.effects import Effect
from auditor.analyses.shortcuts.sentences import IMAGES_TO_COLLECT, called, more_to_settle
from auditor.instruments.pixels import property_named
from auditor.record.findings import ViewName
from auditor.record.performance import Case
from auditor.record.phrases import FAILED, amount, plural_of, quoted

WHOLE_IMAGE = " (whole image)"


@dataclass(frozen=True)
class FailureWords:
    case: Case
    class_: str
    view: ViewName

    def called(self, name: Candidate, *, lacking: bool = False) -> str:
        """The same word may be a finding in each view."""
        is_whole = self.view == "scene" and name.source != "metadata"
        return called(name, lacking=lacking) + WHOLE_IMAGE * is_whole

    def which(self, name: Candidate | None, *, lacking: bool = False) -> str:
        """Follows "objects" or "boxes"."""
        is_scene = self.view == "scene"
        if name and name.end:
            return name.end.clause
        if name and name.source == "metadata":
            column, value = name.name.split(" = ", 1)
            return f"where {quoted(column)} is {'not ' * lacking}{quoted(value)}"
        measured = property_named(name.name) if name and name.source == "pixels" else None
        if name and measured and not measured.is_thing:
            look = called(name, lacking=lacking)
            if not is_scene:
                return f"that are {look}"
            return f"in images that are {look}" if " " in look else f"in {look} images"
        thing = quoted(called(name)) if name else "this pattern"
        thing = f"the description {thing}" if name and not measured else thing
        # Among varied scenes, "pie" can stand for any food. So no more is said than was measured.
        verb = "fit" if name and not measured else "show"
        if is_scene:
            return f"in images that {'do not ' * lacking}{verb} {thing}"
        return f"whose picture {f'does not {verb}' if lacking else f'{verb}s'} {thing}"

    def measured(self, effect: Effect, which: str) -> str:
        """Both plain rates, without a full stop."""
        (compared,) = effect.comparisons
        first, second = map(_percent, (compared.rate_with, compared.rate_without))
        return (
            f"{self._cases[0].upper()}{self._cases[1:]} {which} are {FAILED[self.case]} {first} of "
            f"the time, against {second} in the others"
        )

    def unknown(self, which: str) -> str:
        failed = FAILED[self.case]
        return f"These images cannot show whether {self._cases} {which} are {failed} more often."

    def to_collect(self, effect: Effect, which: str, tolerance: float) -> str:
        more = 2.0 * IMAGES_TO_COLLECT
        if effect.estimate.value is not None:
            more = more_to_settle(effect, tolerance)
        return (
            f"Collect new images that give about {more:,.0f} more {self._cases}. Half should be "
            f"ones {which}."
        )

    @property
    def _cases(self) -> str:
        return f"{plural_of(self.case)} of {quoted(self.class_)}"


def _percent(rate: float | None) -> str:
    """Whole numbers, unless that would turn a few into none or nearly all into all."""
    return amount(round(rate, 2) if rate and 0.01 <= rate <= 0.99 else rate)
