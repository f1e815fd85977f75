"""The four stages in order, on arrays: candidates in, findings out."""

from collections.abc import Mapping, Sequence
from itertools import chain, count

from auditor.analyses.shortcuts.candidates import Candidate
from auditor.analyses.shortcuts.class_confounds import ClassConfound, ClassConfounds, separates
from auditor.analyses.shortcuts.findings import UNNAMED, Describer, Found
from auditor.analyses.shortcuts.merge import Merged, merge
from auditor.analyses.shortcuts.patterns import unpacked
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.scan import Scan
from auditor.analyses.shortcuts.thresholds import SAME_TIE
from auditor.arrays import Floats
from auditor.instruments.pixels import lasting_name
from auditor.record.findings import Finding
from auditor.stats.association import correlations


def find(
    describer: Describer,
    *,
    outputs: Floats,
    scan: Scan,
    alpha: float,
    ties: ClassConfounds,
    anchors: Mapping[int, Floats],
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
        tolerance=describer.tolerance,
        names_of=lambda split: [
            name
            for side in (split, split.reversed())
            for name in describer.namer.names(side).checked[:1]
        ],
    )
    found = [describer.cause(cause) for cause in merged.causes]
    scores = [describer.candidates.scores[:, cause.column] for cause in merged.causes]
    reviewed = [
        i for i, c in enumerate(describer.classes) for f in earlier if f.tie and f.class_ == c
    ]
    measured = [one.split for one in found]
    for tie, mirror in _ties(ties, anchors, measured, reviewed, describer.candidates.items):
        tied = describer.tie(tie, mirror)
        homes = [i for i, own in enumerate(scores) if _is_the_tie(found[i], own, tie, mirror, ties)]
        if homes:
            found[homes[0]] = describer.cause(merged.causes[homes[0]], tied.finding)
        else:
            found.append(tied)
    found.sort(key=lambda one: one.finding.rank)
    return with_lasting_ids(found, earlier), merged


def _ties(
    ties: ClassConfounds,
    anchors: Mapping[int, Floats],
    measured: list[Split],
    reviewed: list[int],
    items: Sequence[Candidate],
) -> list[tuple[ClassConfound, ClassConfound | None]]:
    """One for each class. Those of two classes are the same two sets of images, so one of
    them tells it: the one with a name, then the one that was `reviewed`, then a column's."""
    each = [tie for index in ties.classes if (tie := ties.of_class(index, anchors, measured))]
    if len(ties.classes) != 2:
        return [(tie, None) for tie in each]

    def place(tie: ClassConfound) -> tuple[bool, bool, bool]:
        names = tie.names.checked
        return not names, tie.class_index not in reviewed, not any(items[c].exact for c in names)

    each.sort(key=place)
    return [(tie, next(iter(each[1:]), None)) for tie in each[:1]]


def _is_the_tie(
    found: Found,
    scores: Floats,
    tie: ClassConfound,
    mirror: ClassConfound | None,
    ties: ClassConfounds,
) -> bool:
    """Whether what a finding measured within classes is also what sets the class apart."""
    finding = found.finding
    if (
        finding.tie
        # Halves of each class would hide which images have it. So it stays a finding of its own.
        or (finding.halves and finding.is_open)
        or finding.pattern is None
        or (found.class_index != tie.class_index and len(ties.classes) != 2)
    ):
        return False
    if tie.names.checked and not {*tie.names.checked, *(mirror.names.checked if mirror else ())} & {
        *found.names
    }:
        return False
    sign = finding.pattern.sign * (1 if found.class_index == tie.class_index else -1)
    return separates(sign * scores, tie.split)


def with_lasting_ids(found: list[Found], earlier: Sequence[Finding]) -> list[Found]:
    """An id is an earlier finding's only if it is that finding again, since decisions follow it."""
    before, used, result = {finding.id: finding for finding in earlier}, set[str](), []
    for one in found:
        finding = one.finding
        again = (old.id for old in earlier if _is_again(old, finding))
        fresh = (finding.id + f"-{n}" * (n > 1) for n in count(1))
        id_ = next(i for i in chain(again, (i for i in fresh if i not in before)) if i not in used)
        used.add(id_)
        fields: dict[str, object] = {"id": id_}
        if finding.unnamed:
            name = f"{UNNAMED} {id_[2:6]}{id_[10:]}"
            fields |= {"concept": name, "words": [name, *finding.words[1:]]}
        result.append(one.with_fields(fields))
    return result


def _is_again(old: Finding, new: Finding) -> bool:
    if old.class_ != new.class_ or new.pattern is None:
        return False
    if old.pattern is None:  # A record of 0.1.0 knows a finding by its name alone.
        return old.id == new.id
    if not (old.tie and new.tie and len(old.tie) == len(new.tie)):
        return old.pattern == new.pattern and not new.tie
    known = {*map(lasting_name, old.words)}
    gained = {*map(lasting_name, new.words[new.named_by is None :])} - known
    return float(correlations(unpacked(old.tie), unpacked(new.tie))) >= SAME_TIE and not gained
