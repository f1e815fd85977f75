"""The four stages in order, on arrays: candidates in, findings out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from auditor.analyses.shortcuts.class_confounds import Tie, Ties
from auditor.analyses.shortcuts.findings import Describer, Found
from auditor.analyses.shortcuts.merge import Merged, merge
from auditor.analyses.shortcuts.scan import Scan
from auditor.arrays import Floats
from auditor.record.findings import Finding

_STATUS_ORDER = ("confirmed", "inconclusive", "cleared")


@dataclass(frozen=True)
class Anchors:
    """Directions that may explain how a class differs from the others."""

    name: Floats
    expected: Floats


def find(
    describer: Describer,
    *,
    outputs: Floats,
    scan: Scan,
    alpha: float,
    ties: Ties,
    anchors: Mapping[int, Anchors],
    earlier: Sequence[Finding] = (),
) -> tuple[list[Found], Merged]:
    """Return the findings, the strongest first."""
    merged = merge(
        describer.candidates,
        outputs=outputs,
        outcomes=describer.outcomes,
        scan=scan,
        alpha=alpha,
        least=describer.least,
    )
    found = [describer.cause(cause) for cause in merged.causes]
    # What has been confirmed and blocks the release needs no second finding for being tied.
    told = [f for f in found if f.finding.status == "confirmed" and f.finding.effect.high]
    told = [f for f in told if not f.finding.lacking and f.names]
    found = [_doubted(f, ties) if f in told else f for f in found]
    found += _tied(describer, ties, anchors, {(f.class_index, f.names[0]) for f in told})
    found.sort(key=lambda f: (_STATUS_ORDER.index(f.finding.status), -(f.finding.effect.low or 0)))
    return _with_lasting_ids(found, earlier), merged


def _doubted(found: Found, ties: Ties) -> Found:
    """A few exceptions can show that an effect is large, but not that it is small."""
    if ties.tied_to(found.names[0]) is None:
        return found
    reason = "It is all but tied to a class, so the effect could be of any size."
    effect = found.finding.effect.model_copy(update={"high": 1.0, "reason": reason})
    return replace(found, finding=found.finding.model_copy(update={"effect": effect}))


def _tied(
    describer: Describer, ties: Ties, anchors: Mapping[int, Anchors], told: set[tuple[int, int]]
) -> list[Found]:
    """One finding for each class. With two classes, both are the same two sets of images."""
    own_words = {index: anchor.name for index, anchor in anchors.items()}
    judged: list[tuple[Tie, bool]] = []
    for index in ties.classes:
        if (tie := ties.of_class(index, own_words)) is None:
            continue
        names = [column for column in tie.names if (index, column) not in told]
        if tie.names and not names:
            continue
        explaining = np.vstack([anchors[index].name, anchors[index].expected])
        unexpected = [
            column
            for column in ties.unexplained(names, index, explaining)
            if not describer.is_expected(describer.candidates.items[column].name, index)
        ]
        names = [*dict.fromkeys([*unexpected, *names])]
        judged.append((replace(tie, names=names), bool(names) and not unexpected))
    if len(ties.classes) != 2 or not judged:
        return [
            describer.tie(tie, None, expected=e, strength=ties.strength(tie)) for tie, e in judged
        ]
    named = [pair for pair in judged if pair[0].names]
    if not named and told:
        return []
    (tie, expected), *mirror = sorted(named or judged[:1], key=lambda pair: pair[1])
    other = mirror[0][0] if mirror else None
    return [describer.tie(tie, other, expected=expected, strength=ties.strength(tie))]


def _with_lasting_ids(found: list[Found], earlier: Sequence[Finding]) -> list[Found]:
    """An id is an earlier finding's only if it is that finding again, since decisions follow it."""
    before, used, result = {finding.id: finding for finding in earlier}, set[str](), []

    def is_free(id_: str, finding: Finding) -> bool:
        old = before.get(id_)
        if id_ in used or old is None:
            return id_ not in used
        if not old.comparisons or not finding.comparisons:  # A tie must have gained no name.
            return old.comparisons == finding.comparisons and {*finding.words} <= {*old.words}
        return old.pattern in (None, finding.pattern)

    for one in found:
        ids = (
            one.finding.id + (f"-{n}" if n > 1 else "")
            for n in range(1, len(before) + len(found) + 2)
        )
        used.add(id_ := next(id_ for id_ in ids if is_free(id_, one.finding)))
        result.append(replace(one, finding=one.finding.model_copy(update={"id": id_})))
    return result
