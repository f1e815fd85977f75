"""What an analysis can use beside its problem. It asks for each by naming it as a parameter."""

from collections.abc import Callable
from functools import cached_property
from inspect import signature
from typing import Any, TypeVar

from auditor.analyses.audit import Audit
from auditor.analyses.groups.groupings import Groupings
from auditor.analyses.interface import Attention
from auditor.analyses.pairing.cases import cases_of
from auditor.analyses.shared.appearance import Appearance
from auditor.analyses.shared.exemplars import FEW_KINDS_OF_ERROR
from auditor.analyses.shared.mining import Mining
from auditor.analyses.shared.stand_ins import StandIns
from auditor.instruments.subject import Subject
from auditor.pairing.cases import Cases
from auditor.pairing.pairs import Pairs
from auditor.spec.settings import ANALYSES
from auditor.stats.within_classes import FEW_CLASSES
from auditor.tasks.interface import Problem

T = TypeVar("T")


class Services:
    """Costly things are worked out on first use, so an analysis that is off costs nothing."""

    def __init__(self, audit: Audit, problem: Problem, first: "Services | None" = None) -> None:
        """`first` is for the same problem with its near copies."""
        self._audit, self.problem, self.spec = audit, problem, audit.spec
        self.inputs, self.model, self.instruments = audit.inputs, audit.model, audit.instruments
        self.cache, self.gallery, self.previous = audit.cache, audit.gallery, audit.inputs.previous
        if problem.name is not None:
            # `focus` chooses among the problems, and not within one.
            searched = sum(not own.is_too_small for own in audit.problems)
            alpha = self.spec.search.alpha_among(searched)
            search = self.spec.search.model_copy(update={"alpha": alpha})
            self.spec = self.spec.model_copy(update={"search": search, "focus": []})
            self.previous = self.previous and self.previous.of_label(problem.name, problem.classes)
        self.changed = audit.changed
        self.warnings: list[str] = first.warnings if first else []
        self.appearance = Appearance(problem.cases, self.instruments, self.cache)
        self.mining = Mining(problem, self.spec, self.model, self.appearance, self.warnings)
        self.groupings: Groupings = Groupings(
            problem, self.spec, self.inputs, self.appearance, first.groupings if first else None
        )

    def call(self, function: Callable[..., T], **given: Any) -> T:
        """A parameter that is named after an analysis is None, unless its result is given."""
        arguments = {}
        for name, parameter in signature(function).parameters.items():
            if name in given or name in ANALYSES:
                arguments[name] = given.get(name)
            elif parameter.default is parameter.empty:
                arguments[name] = getattr(self, name)
        return function(**arguments)

    @cached_property
    def without_near_copies(self) -> "Services":
        apart = self.problem.without_near_copies
        return self if apart is self.problem else Services(self._audit, apart, self)

    @property
    def groupings_without_near_copies(self) -> Groupings:
        return self.without_near_copies.groupings

    @cached_property
    def cases(self) -> Cases:
        return cases_of(self.problem, self.spec, self.groupings, self._audit.data.audit)

    @cached_property
    def pairs(self) -> Pairs | None:
        """The cases that the earlier audit has too, with both models' answers."""
        if (answers := self.inputs.earlier_answers) is None:
            return None
        earlier = answers.cases(
            self.problem.name or "", self.cases, self._audit.data.summary.digest
        )
        return Pairs.of(earlier, self.cases) if earlier else None

    @property
    def stand_ins(self) -> StandIns:
        return self._audit.stand_ins

    @property
    def subject(self) -> Subject:
        return self._audit.subject

    @cached_property
    def attention(self) -> Attention:
        if self.problem.is_one_sided and not self.problem.mistakes:
            return "passed over"
        worst = sorted(
            (p for p in self._audit.problems if not p.is_too_small), key=lambda p: -p.mistakes
        )[: FEW_KINDS_OF_ERROR if self.problem.is_one_sided else FEW_CLASSES]
        is_usual, focus = self.problem.name in (p.name for p in worst), self._audit.spec.focus
        if not {*focus}.isdisjoint(self.problem.classes) if focus else is_usual:
            return "close"
        return "displaced" if is_usual else "passed over"
