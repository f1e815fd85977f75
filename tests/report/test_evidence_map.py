import datetime

import pytest

from auditor.errors import InputError
from auditor.report.environment import make_environment
from auditor.report.evidence_map import holdings, load_frameworks, rate
from auditor.report.signoff_block import Signer, SignOff
from tests.factories import PERFORMANCE_ONLY, STARTED, make_attribute, make_policy, make_record


def coverage(record, signoff=None):
    held = holdings(record, signoff or SignOff(), pictures=False)
    frameworks = load_frameworks(make_environment(None))
    return {p.id: rate(p, held).coverage for f in frameworks for p in f.provisions}


def test_signing_raises_the_rows_that_ask_for_it_and_no_other():
    record = make_record()
    draft = coverage(record)
    signed = coverage(record, SignOff([], [Signer("Example Reviewer", "a", "approve", STARTED)]))
    changed = {name: (draft[name], signed[name]) for name in draft if draft[name] != signed[name]}
    kept = dict.fromkeys(("Art. 18(1)", "Art. 10(8)"), ("none", "partial"))
    assert changed == {"Annex IV 2(g)": ("partial", "direct"), **kept}
    assert {signed[name] for name in ("Art. 12", "Art. 14", "Art. 15(5)")} == {"none"}


@pytest.mark.parametrize(
    ("days", "expected"), [(-1, "direct"), (1, "partial"), (None, "partial")], ids=str
)
def test_thresholds_count_as_prior_only_with_an_earlier_date(days, expected):
    date = days and STARTED.date() + datetime.timedelta(days)
    assert coverage(make_record(policy=make_policy(date=date)))["Art. 9(8)"] == expected


def test_rows_fall_to_none_without_their_evidence():
    full, bare = coverage(make_record()), coverage(make_record(**PERFORMANCE_ONLY))
    for name in ("Art. 10(2)(f)", "Art. 13(3)(b)(v)", "MEASURE 2.11", "MEASURE 2.13", "A.5.4"):
        assert (full[name] != "none", bare[name]) == (True, "none")


def test_data_and_resilience_need_their_own_analyses():
    rows = coverage(make_record(data_quality=None))
    assert (rows["Art. 10(3)"], rows["Art. 15(4)"]) == ("none", "none")


def test_groups_that_were_not_assessed_are_no_evidence():
    record = make_record(attributes=[make_attribute(not_assessed="The probe is blind.")])
    assert coverage(record)["Art. 13(3)(b)(v)"] == "none"


def test_users_add_a_framework_and_hear_of_its_mistakes(bundle, read, tmp_path):
    file = tmp_path / "frameworks" / "house.yaml"
    file.parent.mkdir()
    text = "name: House\nnote: no\nprovisions:\n- {id: 4.10, asks: X, remains: Y, evidence: [%s]}"
    file.write_text(text % "groups", encoding="utf-8-sig")
    assert "4.10 X Partial Results by group." in read(bundle, "evidence_map", templates=tmp_path)
    file.write_text(text % "grups", encoding="utf-8")
    with pytest.raises(InputError, match=r"house.yaml, line 4.*groups"):
        read(bundle, templates=tmp_path)


def test_discriminatory_impact_is_direct_only_where_groups_were_compared():
    signed = SignOff([], [Signer("Example Reviewer", "a", "approve", STARTED)])
    assert coverage(make_record(), signed)["Annex IV 2(g)"] == "direct"
    assert coverage(make_record(**PERFORMANCE_ONLY), signed)["Annex IV 2(g)"] == "partial"


def test_an_audit_is_no_clinical_evaluation_monitoring_or_legal_basis():
    rows = coverage(make_record())
    assert {rows[name] for name in ("Art. 4a", "Art. 72", "Art. 61(1)", "Art. 83")} == {"none"}
    assert {rows[name] for name in ("Art. 11", "Art. 17(1)(d)", "Annex II 6.1(b)")} == {"partial"}
    (mdr,) = (f for f in load_frameworks(make_environment(None)) if "MDR" in f.name)
    assert not any(provision.direct_with for provision in mdr.provisions)


def test_a_clause_that_was_not_checked_is_marked(bundle, read, tmp_path):
    file = tmp_path / "frameworks" / "house.yaml"
    file.parent.mkdir()
    row = "{id: R-1, asks: Test it., remains: All., checked: false}"
    file.write_text(f"name: House\nnote: Ours.\nprovisions: [{row}]", encoding="utf-8")
    words = read(bundle, "evidence_map", templates=tmp_path)
    assert "R-1 Test it. Not checked against the full text." in words
    assert words.count("Not checked against the full text.") == 1
