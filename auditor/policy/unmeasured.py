"""What the signed audit's rules judged, and this audit no longer measures in the same way.

A rule on "every" class, group or change judges what it is given, so it passes with less.
"""

from collections.abc import Iterator

from auditor.policy.groups import crossed, judged_attributes
from auditor.policy.robustness import is_judged
from auditor.policy.scope import dropped_classes
from auditor.record.groups import CROSS, Attribute, has_no_value
from auditor.record.phrases import counted, listing, names, quoted
from auditor.record.previous import PreviousAudit, PreviousTrial
from auditor.record.schema import Record
from auditor.record.tasks import problems_of
from auditor.spec.rules import GroupRule, MeasureRule, ShortcutsRule
from auditor.spec.text import loose


def no_longer_measured(record: Record) -> list[str]:
    if (previous := record.previous) is None:
        return []
    kinds = _classes, _groups, _trials, _causes, _methods
    return list(dict.fromkeys(sentence for kind in kinds for sentence in kind(record, previous)))


def trials_of(record: Record) -> list[PreviousTrial]:
    """Each change and strength once, however many classes it was tried on."""
    rows = (row for own in problems_of(record) for row in own.measurements.robustness)
    each = dict.fromkeys((t.change, t.strength, t.standard) for row in rows for t in row.trials)
    return [PreviousTrial(change=c, strength=s, standard=usual) for c, s, usual in each]


def _classes(record: Record, previous: PreviousAudit) -> Iterator[str]:
    covered = {row.class_ for row in record.performance.classes if row.n}
    had = [row.class_ for row in previous.performance.classes if row.n]
    if gone := dict.fromkeys([*dropped_classes(record), *(c for c in had if c not in covered)]):
        yield f"This audit no longer covers {names(gone)}."


def _groups(record: Record, previous: PreviousAudit) -> Iterator[str]:
    """A whole attribute that is gone or not assessed already keeps its rule from passing."""
    now = {frozenset(crossed(attribute.name)): attribute for attribute in record.attributes}
    rules = (rule for rule in previous.policy.rules if isinstance(rule, GroupRule | MeasureRule))
    for old in (old for rule in rules for old in judged_attributes(rule, previous.attributes)):
        new = now.get(frozenset(crossed(old.name)))
        if new is None and old.crosses:
            yield f"This audit no longer compares the groups of {quoted(old.name)}."
        elif new and not new.not_assessed and (gone := _lost_groups(old, new)):
            groups = f"the group{'s' * (len(gone) > 1)} {names(gone)}"
            yield f"This audit no longer has {groups} of {quoted(old.name)}."


def _lost_groups(old: Attribute, new: Attribute) -> list[str]:
    """A combination's name follows the order of the attributes. Filling in blanks loses nothing."""
    kept = {frozenset(cell.group.split(CROSS)) for cell in new.cells}
    return [
        group
        for group in dict.fromkeys(cell.group for cell in old.cells if not cell.too_small)
        if frozenset(group.split(CROSS)) not in kept
        and (not has_no_value(group) or new.missing >= old.min_size)
    ]


def _trials(record: Record, previous: PreviousAudit) -> Iterator[str]:
    now = trials_of(record)
    for rule in previous.policy.on_robustness:
        was, kept = (
            [(trial.change, trial.strength) for trial in each if is_judged(trial, rule)]
            for each in (previous.trials, now)
        )
        changes = dict.fromkeys(change for change, _ in was)
        lost = {c: [f"{s:g}" for own, s in was if own == c and (c, s) not in kept] for c in changes}
        if told := [f"{quoted(c)} at strength {listing(s)}" for c, s in lost.items() if s]:
            yield (
                f"The signed rule {quoted(rule.id)} judged changes to the images that it now "
                f"leaves out: {'; '.join(told)}."
            )


def _causes(record: Record, previous: PreviousAudit) -> Iterator[str]:
    is_ruled = any(isinstance(rule, ShortcutsRule) for rule in previous.policy.rules)
    if not is_ruled or previous.search is None or (search := record.search) is None:
        return
    if gone := set(previous.own_concepts) - set(record.own_concepts):
        yield (
            f"The search no longer tries {counted(len(gone), 'possible cause')} that the signed "
            "audit's settings added under `search`."
        )
    seen = set(map(loose, (*search.columns_tried, *search.columns_left_out, *record.data.ignore)))
    if columns := [column for column in previous.search.columns if loose(column) not in seen]:
        which = f"the column{'s' * (len(columns) > 1)} {names(columns)}"
        yield f"The data no longer has {which}, which the signed audit searched."


def _methods(record: Record, previous: PreviousAudit) -> Iterator[str]:
    """Other words for a probe's groups, for example, can hide a gap between the real groups."""
    if keys := [
        key for key, was in previous.methods.items() if record.methods.get(key, was) != was
    ]:
        settings = listing([f"`{key}`" for key in keys])
        yield (
            "This audit measures in another way than the signed one, so it could miss what that "
            f"one would find. What has changed: {settings}."
        )
