"""A finding in words, where the cases are objects that are missed or boxes that are false."""

from dataclasses import dataclass

from auditor.analyses.shortcuts.candidates import Candidate
from auditor.analyses.shortcuts.effects import Effect
from auditor.analyses.shortcuts.sentences import IMAGES_TO_COLLECT, called, more_to_settle
from auditor.instruments.pixels import property_named
from auditor.record.findings import ViewName
from auditor.record.performance import Case
from auditor.record.phrases import FAILED, UNDEFINED, percent, plural_of, quoted, roughly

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
        thing = quoted(called(name)) if name else "this unnamed pattern"
        thing = f"the description {thing}" if name and not measured else thing
        # Among varied scenes, "pie" can stand for any food. So no more is said than was measured.
        verb = "fit" if name and not measured else "show"
        if is_scene:
            return f"in images that {'do not ' * lacking}{verb} {thing}"
        return f"whose close-up {f'does not {verb}' if lacking else f'{verb}s'} {thing}"

    def measured(self, effect: Effect, which: str) -> str:
        """Both plain rates, without a full stop."""
        (compared,) = effect.comparisons
        rates = compared.rate_with, compared.rate_without
        first, second = (UNDEFINED if rate is None else percent(rate) for rate in rates)
        if self.case == "object":
            return (
                f"The model misses {first} of the {self._cases} {which}, and {second} of the "
                f"other {self._cases}"
            )
        return (
            f"Of the model's {self._cases} {which}, {first} are false, against {second} of its "
            f"other {self._cases}"
        )

    def unknown(self, which: str) -> str:
        failed = FAILED[self.case]
        return f"These images cannot show whether {self._cases} {which} are {failed} more often."

    def to_collect(self, effect: Effect, which: str, tolerance: float) -> str:
        more = 2.0 * IMAGES_TO_COLLECT
        if effect.estimate.value is not None:
            more = more_to_settle(effect, tolerance)
        return (
            f"To settle it, add audit images that give about {roughly(more):,} more {self._cases}. "
            f"Half of those should be {plural_of(self.case)} {which}."
        )

    @property
    def _cases(self) -> str:
        return f"{quoted(self.class_)} {plural_of(self.case)}"
