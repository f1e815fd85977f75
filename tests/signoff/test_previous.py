import pytest

from auditor.errors import InputError, VerificationError
from auditor.record.bundle import open_bundle
from auditor.signoff.previous import changes_since, load_previous
from auditor.signoff.review.flow import Review
from auditor.spec.loading import load_spec
from auditor.spec.writing import spec_yaml
from tests.bundles import make_bundle
from tests.factories import FAILING, make_finding, make_policy, make_record
from tests.signoff.helpers import (
    ACCURACY,
    SETTLED,
    SHORTCUTS,
    days,
    erase,
    gate,
    on,
    review,
    sign,
    trust_list,
    waive,
)

TABLE = make_finding("table", "coffee", "inconclusive", None)
CLEARED = [make_finding(*of, "cleared", 0.02) for of in (("grass", "cat"), ("table", "coffee"))]


def spec_naming(folder, previous):
    file = folder / "audit.yaml"
    file.write_text(
        "version: 1\nsystem: {name: Sorter}\nmodel: {kind: timm, name: resnet18}\n"
        f"data: {{audit: .}}\nprevious: {previous}\n",
        encoding="utf-8",
    )
    return load_spec(file)


def next_version(earlier, **overrides):
    previous = load_previous(spec_naming(earlier.parent, earlier.name))
    return make_bundle(earlier.with_name(f"{earlier.name}+"), previous=previous, **overrides).path


def asked(bundle):
    opened = Review(open_bundle(bundle))
    places = [page.split("/") for page in opened.state().open_pages]
    return [opened.record.findings[int(n)].id for kind, n in places if kind == "finding"]


def test_it_keeps_digests_figures_and_decisions(signed, reviewer, tmp_path):
    erase(signed, reviewer)
    record = open_bundle(signed).record
    previous = load_previous(spec_naming(tmp_path, f"{{bundle: signed, trust: {reviewer}.pub}}"))
    assert previous == load_previous(bare := spec_naming(tmp_path, "signed"))
    assert previous.weights_digest == record.model.weights_digest
    assert (previous.performance, previous.findings) == (record.performance, record.findings)
    assert [made.finding.id for made in previous.decisions] == ["cat-grass", "coffee-table"]
    assert f"previous: {signed}" in spec_yaml(bare)
    assert load_previous(spec_naming(tmp_path, "null")) is None


def test_a_bad_earlier_bundle_is_refused_with_its_line(signed, draft, stranger, tmp_path):
    with pytest.raises(InputError, match=r"line 5 \(previous\): Nobody has signed"):
        load_previous(spec_naming(tmp_path, "draft"))
    with pytest.raises(VerificationError, match="no trusted signature"):
        load_previous(spec_naming(tmp_path, f"{{bundle: signed, trust: {stranger}.pub}}"))
    (signed / "decisions.json").write_bytes(b"[]")
    with pytest.raises(VerificationError, match=r"changed: decisions\.json"):
        load_previous(spec_naming(tmp_path, "signed"))


def test_inherited_decisions_need_a_new_signature(signed, reviewer):
    bundle = next_version(signed)
    assert asked(bundle) == []
    gate(bundle, code=3)
    gate(bundle, reviewer, code=4)
    assert "legitimate: finding cat-grass" in sign(bundle, reviewer)
    gate(bundle, reviewer, code=0)


def test_a_strangers_decisions_are_not_laundered_by_later_versions(draft, reviewer, stranger):
    review(draft, *SETTLED)
    sign(draft, stranger)
    bundle = draft
    for _ in range(2):
        bundle = next_version(bundle)
        sign(bundle, reviewer)
        assert "not counted: the inherited decision" in gate(bundle, reviewer, code=3)
        gate(bundle, reviewer, stranger, code=0)


@pytest.mark.parametrize(
    ("findings", "expected"),
    [
        ([make_finding(effect=0.57), TABLE], []),
        ([make_finding(effect=0.58), TABLE], ["cat-grass"]),
        ([make_finding(status="inconclusive", effect=None), TABLE], ["cat-grass"]),
        ([make_finding(), make_finding("table", "coffee", effect=0.3)], ["coffee-table"]),
        ([make_finding(), make_finding("fence")], ["cat-fence"]),
    ],
)
def test_only_what_is_new_or_has_grown_is_asked(signed, reviewer, findings, expected):
    bundle = next_version(signed, findings=findings)
    assert asked(bundle) == expected
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=3 if expected else 0)


@pytest.mark.parametrize("keys", [{"concept": "unnamed pattern"}, {"withheld": True}])
def test_acceptance_of_a_finding_with_no_name_does_not_carry_over(signed, keys):
    nameless = make_finding(**keys, id="cat-grass")
    assert asked(next_version(signed, findings=[nameless, TABLE])) == ["cat-grass"]


def test_slow_growth_adds_up(signed, reviewer):
    second = next_version(signed, findings=[make_finding(effect=0.52)])
    sign(second, reviewer)
    assert asked(next_version(second, findings=[make_finding(effect=0.62)])) == ["cat-grass"]


def test_nothing_lenient_carries_over_from_a_rejected_audit(signed, owner):
    sign(signed, owner, "owner", "reject")
    assert asked(next_version(signed)) == ["cat-grass", "coffee-table"]


def test_nothing_carries_over_to_another_purpose(signed):
    system = make_record().system.model_copy(update={"purpose": "Screens job applicants"})
    assert asked(next_version(signed, system=system)) == ["cat-grass", "coffee-table"]


def test_a_bias_stays_until_the_finding_is_cleared(draft, reviewer):
    review(draft, on("cat-grass", "bias"))
    sign(draft, reviewer, decision="reject")
    second = next_version(draft, findings=[make_finding(effect=0.6, expected=True)])
    sign(second, reviewer)
    gate(second, reviewer, code=1)
    third = next_version(second, findings=CLEARED)
    sign(third, reviewer)
    gate(third, reviewer, code=0)


def test_an_inherited_risk_keeps_its_end_date(draft, reviewer):
    review(draft, on("cat-grass", "accepted", until=days(400)), on("coffee-table"))
    sign(draft, reviewer)
    bundle = next_version(draft)
    sign(bundle, reviewer)
    gate(bundle, reviewer, code=0)
    gate(bundle, reviewer, code=1, more=["--as-of", days(401)])


def test_a_waiver_of_a_rule_does_not_carry_over(tmp_path, reviewer):
    first = make_bundle(tmp_path / "first", **FAILING).path
    review(first, waive("accuracy"))
    sign(first, reviewer)
    second = next_version(first, **FAILING)
    sign(second, reviewer)
    gate(second, reviewer, code=1)


def test_changes_of_policy_data_and_expected_are_listed(signed):
    assert changes_since(open_bundle(next_version(signed)).record) == []
    bundle = next_version(
        signed,
        policy=make_policy(ACCURACY, SHORTCUTS | {"max_effect": 0.5}, max_skipped=0.3),
        data=make_record().data.model_copy(update={"digest": "0" * 64}),
        expected={"cat": ["whiskers", "grass"]},
    )
    changes = " ".join(changes_since(open_bundle(bundle).record))
    assert "data is different" in changes
    assert "no longer has the rule “lighting-gap”" in changes
    assert "“max_effect” was 0.2 and is now 0.5" in changes
    assert "“max_skipped” was 0.02 and is now 0.3" in changes
    assert "“cat” was whiskers and is now whiskers, grass" in changes


def test_a_regression_rule_counts_only_against_a_trusted_audit(signed, reviewer, stranger):
    policy = make_policy({"id": "no-worse", "check": "regression", "max": 0.05})
    sign(bundle := next_version(signed, policy=policy), stranger)
    assert "not counted: the pass of no-worse" in gate(bundle, stranger, code=3)
    gate(bundle, stranger, reviewer, code=0)


@pytest.mark.parametrize(("role", "code"), [("ci", 3), ("compliance", 0)])
@pytest.mark.parametrize("rule", [SHORTCUTS, {"id": "same", "check": "regression", "max": 0.05}])
def test_a_ci_key_cannot_stand_in_for_a_person_through_an_earlier_audit(
    draft, reviewer, owner, tmp_path, rule, role, code
):
    review(draft, *SETTLED)
    sign(draft, owner, role)
    sign(bundle := next_version(draft, policy=make_policy(rule, roles=["Compliance"])), reviewer)
    trust = trust_list(tmp_path, (reviewer, {"roles": ["compliance"]}), (owner, {"roles": [role]}))
    assert ("not counted" in gate(bundle, trust, code=code)) == bool(code)
