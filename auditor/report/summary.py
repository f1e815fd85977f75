"""Page one in plain sentences: the verdict, what to do next, and what was out of sight."""

from collections import Counter

from auditor.record.findings import Finding
from auditor.record.schema import Record
from auditor.report.signoff_block import SignOff
from auditor.report.wording import amount, count, listing, quoted, sentence

ANALYSES = {
    "keywords": "naming in words",
    "shortcuts": "the search for shortcuts",
    "groups": "the comparison of groups",
    "heatmaps": "bias maps",
    "gradcam": "Grad-CAM",
    "tcav": "TCAV",
    "interventions": "interventions",
}
_OUTCOMES = {
    "fail": "failed",
    "inconclusive": "inconclusive",
    "not_assessed": "not assessed",
    "pass": "passed",
}


def tally(record: Record) -> str:
    statuses = Counter(rule.status for rule in record.rules)
    parts = [f"{statuses[key]} {word}" for key, word in _OUTCOMES.items() if key in statuses]  # type: ignore[index]
    return f"{count(len(record.rules), 'rule')}: {', '.join(parts)}."


def awaiting_decision(record: Record, signoff: SignOff) -> list[Finding]:
    """Findings that hold a rule, and on which nobody has decided."""
    held = {name for rule in record.rules if rule.status != "pass" for name in rule.findings}
    return [f for f in record.findings if f.id in held and not signoff.on_finding(f.id)]


def next_steps(record: Record, signoff: SignOff, *, frozen: bool) -> list[str]:
    if signoff.signers or frozen:
        return [
            "Read the reviewers' decisions and the sign-off, in the last section.",
            "Before relying on this report, have its signatures checked with keys that you trust.",
        ]
    steps = []
    unsettled = [r for r in record.rules if r.status != "pass" and not signoff.on_rule(r.id)]
    if failed := [quoted(rule.id) for rule in unsettled if rule.status == "fail"]:
        steps.append(
            f"Hold the release: {listing(failed, 4)} failed. Send the model back, or record an "
            "accepted risk with a reason and an end date."
        )
    if waiting := awaiting_decision(record, signoff):
        steps.append(
            f"Decide on {count(len(waiting), 'open finding')}. Look at the evidence, and record a "
            "bias, a legitimate feature or an accepted risk."
        )
    others = [r for r in unsettled if r.status != "fail" and not r.findings and r.next_step]
    steps += [f"Rule {quoted(rule.id)}: {rule.next_step}" for rule in others[:2]]
    if len(others) > 2:
        steps.append(f"Settle {count(len(others) - 2, 'more rule')}; each says how.")
    if not steps:
        steps.append("Check that the policy and the images suit the purpose, and read the limits.")
    roles = f" The policy asks for: {listing(record.policy.roles)}." if record.policy.roles else ""
    return [*steps, f"Sign, to approve or to reject. Until then this report is a draft.{roles}"]


def blind_spots(record: Record) -> list[str]:
    """What this audit could not have seen, so that nothing found is not read as nothing there."""
    return [*_search_spots(record), *_group_spots(record), *_data_spots(record)]


def _search_spots(record: Record) -> list[str]:
    search = record.search
    if search is None:
        return ["No search for shortcuts was made, so nothing here rules one out."]
    tried = f"The search tried {count(sum(search.concepts_tried.values()), 'concept')}"
    smallest = search.smallest_detectable_effect
    if smallest is None:
        reach = "In at least one class, there are too few images to find an effect of any size."
    else:
        reach = f"It could well miss an effect under {amount(smallest, 'points')}."
    spots = [f"{tried}, and is blind to any other. {reach}"]
    if search.incomplete:
        spots.append(f"The search was incomplete. {sentence(search.incomplete)}")
    return spots


def _group_spots(record: Record) -> list[str]:
    if not record.attributes:
        return ["No groups were compared, so a gap between groups would not show."]
    spots = []
    if unassessed := [a.name for a in record.attributes if a.not_assessed]:
        spots.append(f"Groups could not be assessed for {listing(unassessed, 4)}.")
    assessed = [a for a in record.attributes if not a.not_assessed]
    small = dict.fromkeys(
        f"{quoted(cell.group)} ({attribute.name})"
        for attribute in assessed
        for cell in attribute.cells
        if cell.too_small
    )
    if small:
        spots.append(
            f"The gaps leave out groups where they are too small to judge: {listing(small, 3)}."
        )
    if guessed := [a.name for a in assessed if a.source == "model-labelled" and not a.crosses]:
        spots.append(
            f"The groups of {listing(guessed, 4)} are model-labelled, so the true gap may be larger."
        )
    return spots


def _data_spots(record: Record) -> list[str]:
    spots, data = [], record.data
    if empty := [row.class_ for row in record.performance.classes if not row.n]:
        spots.append(f"There are no images of {listing(empty, 4)}; class averages leave that out.")
    left_out = []
    if data.skipped:
        left_out.append(f"{data.skipped:,} skipped as unreadable")
    if data.overlapping:
        left_out.append(f"{data.overlapping:,} left out for overlapping the training data")
    if left_out:
        spots.append(f"Of {count(data.listed, 'listed image')}: {listing(left_out)}.")
    if data.provenance.used_for_tuning:
        spots.append("These images were used to tune the model, so the figures may flatter it.")
    return spots
