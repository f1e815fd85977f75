"""Under `run --trust`, a model is held for what got worse, and for nothing else."""

import pytest

from auditor.instruments.captioner import Captioner
from auditor.record.bundle import open_bundle
from auditor.signoff.trust import load_trust
from auditor.signoff.unattended import gate_unattended
from tests.end_to_end.releases import (
    LABELS,
    NIGHT,
    RECALL,
    ROWS,
    SHORTCUTS,
    USUAL,
    WEST,
    spoiled,
)
from tests.signoff.helpers import clock_at, days, erase, gate, run, sign, waive

pytestmark = pytest.mark.usefixtures("stand_ins")


def at_west(points):
    """The bees at one site are called ants this much more often."""
    return USUAL | spoiled(LABELS & WEST, round(1.5 * points))


def test_a_shortcut_that_grows_in_small_steps_is_held_once_it_may_be_over_the_limit(versions):
    versions.signed(USUAL, [SHORTCUTS])
    outcomes = [versions.audit(at_west(points), [SHORTCUTS]) for points in (8, 24)]
    assert [outcome.code for outcome in outcomes] == [0, 3]
    assert "grown: " in outcomes[1].console
    assert versions.audit(at_west(24), [SHORTCUTS], "--verdict-only").code == 3


def test_a_decided_finding_may_grow_by_15_points_and_an_undecided_one_holds(versions):
    versions.signed(at_west(25), [SHORTCUTS])
    assert [versions.audit(at_west(p), [SHORTCUTS]).code for p in (33, 42)] == [0, 3]
    tighter = [SHORTCUTS, RECALL | {"min": 0.5}]
    assert versions.audit(at_west(26), tighter).code == 0
    versions.signed(at_west(25), [SHORTCUTS], waive("shortcuts") | {"margin": 0.2}, findings=None)
    held = versions.audit(at_west(25), [SHORTCUTS])
    assert (held.code, "covers a lack of images" in held.console) == (3, True), held.console


def test_what_the_signed_model_has_too_is_excused_only_on_every_condition(versions):
    """The signed audit's search missed it. The new model's scores show it more plainly."""
    signed, plainer = versions.signed(at_west(14), [SHORTCUTS]), {"unsure": LABELS & WEST}
    assert (signed.code, signed.record["findings"]) == (0, [])
    second = versions.audit(at_west(15), [SHORTCUTS], **plainer)
    assert (second.record["verdict"], second.code) == ("undecided", 0), second.console
    assert "excused: " in second.console
    record, keys = open_bundle(second.bundle).record, load_trust([versions.key.with_suffix(".pub")])
    (finding,) = (f for f in record.findings if f.id in record.rules[0].findings)

    def verdict(**parts):
        changed = {
            key: getattr(record, key).model_copy(update=u)
            for key, u in parts.items()
            if key != "finding"
        }
        findings = [finding.model_copy(update=parts.get("finding", {}))]
        edited = record.model_copy(update=changed | {"findings": findings})
        return gate_unattended(edited, signed.bundle, keys).verdict

    growth, wider = finding.growth, record.previous.search.model_copy(update={"tolerance": 0.3})
    assert verdict() == "pass"
    for parts in (
        {"finding": {"advice": "shortcut"}},
        {"finding": {"growth": None}},
        {"finding": {"growth": growth.model_copy(update={"significant": True})}},
        {"finding": {"growth": growth.model_copy(update={"before": 0, "change": finding.effect})}},
        {"search": {"smallest_detectable_growth": 0.151}},
        {"pairing": {"removed": 1}},
        {"previous": {"search": None}},
        {"previous": {"search": wider}},
        {"system": {"name": "Another"}},
    ):
        assert verdict(**parts) == "undecided", parts

    sign(second.bundle, versions.key)
    gate(
        second.bundle, versions.key, code=3, more=("--model", signed.bundle.with_name("scores.csv"))
    )
    erase(signed.bundle, versions.key)
    erased = versions.audit(at_west(15), [SHORTCUTS], **plainer)
    assert (erased.code, "nothing is excused" in erased.console) == (3, True)


def test_a_waiver_covers_pull_requests_only_within_its_margin_and_date(versions):
    keys, waiver = {"data": {"attributes": ["shift"]}}, waive("recall") | {"margin": 0.06}
    versions.signed(USUAL, [RECALL], waive("recall"), **keys)
    assert "has no margin" in versions.audit(USUAL, [RECALL], **keys).console
    versions.signed(USUAL, [RECALL], waiver, **keys)
    within = versions.audit(USUAL | (ROWS == 0), [RECALL], **keys)
    assert (within.code, within.record["verdict"]) == (0, "undecided"), within.console
    # The bees' recall is as it was. The night's loss is the day's gain.
    swapped = (USUAL & ~(LABELS & ~NIGHT)) | spoiled(LABELS & NIGHT, 10)
    assert "by “shift” may be" in versions.audit(swapped, [RECALL], **keys).console
    assert versions.audit(spoiled(LABELS, 60), [RECALL], **keys).code == 1
    assert versions.audit(USUAL, [RECALL], rows=ROWS[20:], **keys).code == 3
    assert "has changed" in versions.audit(USUAL, [RECALL | {"min": 0.96}], **keys).console
    with clock_at(days(31)):
        assert versions.audit(USUAL, [RECALL], **keys).code == 3


def test_a_waiver_of_shortcuts_covers_a_lack_of_images(versions):
    few = {"rows": ROWS[440:]}
    first = versions.signed(USUAL, [SHORTCUTS], waive("shortcuts") | {"margin": 0.1}, **few)
    assert "too few images" in first.rule("shortcuts")["sentence"]
    assert versions.audit(USUAL, [SHORTCUTS], **few).code == 0
    assert versions.audit(USUAL | (LABELS & WEST), [SHORTCUTS], **few).code == 3


def test_verdict_only_draws_nothing_takes_the_signed_words_and_cannot_be_signed(
    versions, monkeypatch
):
    full = {"analyses": ["keywords", "shortcuts", "data_quality"]}
    signed = versions.signed(USUAL, [SHORTCUTS], **full)
    monkeypatch.setattr(Captioner, "caption", None)
    quick = versions.audit(at_west(2), [SHORTCUTS], "--verdict-only", out="quick", **full)
    assert quick.code == 0, quick.console
    assert quick.record["search"]["concepts_tried"] == signed.record["search"]["concepts_tried"]
    assert not [
        path for path in quick.bundle.rglob("*") if path.suffix in (".jpg", ".pdf", ".html")
    ]
    assert "Verdict" in run("export", quick.bundle, "--format", "markdown")
    refusals = [
        sign(quick.bundle, versions.key, code=2),
        gate(quick.bundle, code=2),
        gate(quick.bundle, versions.key, code=2),
        run("report", quick.bundle, code=2),
        versions.audit(USUAL, [SHORTCUTS], previous="quick").console,
    ]
    assert all("--verdict-only" in refusal for refusal in refusals)
