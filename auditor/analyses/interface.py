"""What an analysis declares. The engine, `check` and the report's "Not assessed" all read it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Literal, NamedTuple

from auditor.analyses.inputs import Inputs
from auditor.arrays import Bools
from auditor.pairing.cases import Cases
from auditor.record.evidence import Evidence
from auditor.record.schema import Results
from auditor.record.subject import NotRunCode
from auditor.spec.schema import Spec
from auditor.spec.settings import ANALYSES

Role = Literal["captioner", "embedder", "scorer"]
Sides = dict[str, tuple[Bools, Bools]]
Attention = Literal["close", "passed over", "displaced"]
"""Of many problems, only a few get captions and maps. A displaced one lost them to `focus`."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """A subclass adds what later analyses use."""

    record: dict[str, Any] = field(default_factory=dict)
    """Fields of `Results`. A later analysis may return one again, with more in it."""
    evidence: dict[str, Any] = field(default_factory=dict)
    """Fields of `Evidence`, likewise."""
    sides: Sides = field(default_factory=dict)
    """By finding id: which cases have what it is about, and which do not. No near copies."""
    not_assessed: str | None = None
    """Why it could not run on this model and data."""
    code: NotRunCode | None = None
    cases: Cases | None = None
    """For the annex, so that a later model can be compared with this one."""


class Analysed(NamedTuple):
    """All the results for one problem, or for the whole audit."""

    parts: dict[str, Any]
    """Fields of `Measurements`."""
    evidence: Evidence
    sides: Sides
    """By the rows of the whole audit's images."""
    warnings: list[str]
    cases: dict[str, Cases]
    """By problem."""


class Work(NamedTuple):
    """About how many images go through each network, and how many words through the scorer."""

    classified: int = 0
    captioned: int = 0
    scored: int = 0
    words: int = 0


@dataclass(frozen=True)
class Analysis:
    run: Callable[..., Result]
    """Each parameter names what it takes: `problem`, one of `Services`, or an earlier analysis.
    The last gives that analysis's result, or None if it did not run."""
    instruments: Callable[[Spec], Iterable[Role]] = lambda _: ()
    work: Callable[[Spec, Inputs], Work] = lambda *_: Work()
    counts_near_copies: bool = False
    """A model can answer for a near copy from memory, so most analyses run without them."""
    needs: Literal["nothing", "a case", "many cases", "whole images"] = "many cases"
    """Of a problem. One of a detector has boxes for cases, and may have few or none."""
    run_once: Callable[..., dict[str, Any]] | None = None
    """Where it needs whole images and no problem has them, this runs for the whole audit. It
    takes `Services` as `run` does, and gives fields of `Results` as `sum_up` does."""
    needs_attention: bool = False
    """It is costly, so of many problems it runs only on those that are looked at closely."""
    is_judged: Callable[[set[str], Inputs], bool] = lambda *_: False
    """Whether the verdict can depend on it, given the rules' checks. If not, `--verdict-only`
    leaves it out."""
    sum_up: Callable[[Mapping[str, Results]], dict[str, Any]] = lambda _: {}
    """Of several problems, each keeps its own results. This gives any figures over all of them."""


def is_searched(checks: set[str], inputs: Inputs) -> bool:
    """Under any policy, an earlier search is repeated: its findings and its terms hold a run."""
    previous = inputs.previous
    was_searched = previous is not None and bool(previous.search or previous.to_measure_again())
    return was_searched or not checks.isdisjoint({"shortcuts", "forbidden"})


def chosen_analyses(spec: Spec) -> Iterator[tuple[str, Analysis]]:
    """Each is the `ANALYSIS` in its package's analysis.py."""
    for name in ("performance", *filter(spec.wants, ANALYSES), "pairing"):
        yield name, import_module(f"auditor.analyses.{name}.analysis").ANALYSIS
