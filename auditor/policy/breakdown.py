"""A rule's results for several labels, classes or attributes, as a list."""

from itertools import groupby

from auditor.record.phrases import listing
from auditor.record.rules import Breakdown, Subresult

_MOST_IN_FULL = 6
_MOST_ENTRIES = 12


def breakdown_of(each: str, entries: list[Subresult]) -> Breakdown:
    """`entries` come gravest first, and `each` follows "for", as in "each label".

    Those that do not pass are told in full, or the first if all pass. The rest give their status.
    """
    in_full = min(sum(entry.status != "pass" for entry in entries), _MOST_IN_FULL) or 1
    rest = [e.model_copy(update={"sentences": [], "breakdown": None}) for e in entries[in_full:]]
    if len(entries) > _MOST_ENTRIES:
        runs = (list(run) for _, run in groupby(rest, lambda e: (e.status, bool(e.findings))))
        rest = list(map(_together, runs))
    lead = f"The rule is judged separately for {each}, and the worst result counts."
    is_cut = any(entry.status != "pass" for entry in rest)
    after = [f"To keep this short, only the first {in_full} entries give their reasons."] * is_cut
    return Breakdown(lead=lead, entries=[*entries[:in_full], *rest], after=after)


def _together(alike: list[Subresult]) -> Subresult:
    return Subresult(
        title=listing([entry.title for entry in alike], _MOST_ENTRIES),
        status=alike[0].status,
        findings=[id_ for entry in alike for id_ in entry.findings],
    )
