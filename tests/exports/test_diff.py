from auditor.report.diff import compare
from tests.bundles import make_bundle
from tests.factories import (
    PERFORMANCE_ONLY,
    make_attribute,
    make_finding,
    make_performance,
    make_policy,
    make_record,
)
from tests.signoff.helpers import run


def test_an_audit_does_not_differ_from_itself(tmp_path):
    bundle = make_bundle(tmp_path).path
    assert run("diff", bundle, bundle) == "No differences.\n"
    assert "not a bundle" in run("diff", bundle, tmp_path / "absent", code=2)


def test_each_kind_of_change_is_named(tmp_path):
    old = make_bundle(tmp_path / "old")
    record = old.record
    new = make_bundle(
        tmp_path / "new",
        model=record.model.model_copy(update={"weights_digest": "f" * 64}),
        data=record.data.model_copy(update={"digest": "e" * 64}),
        policy=make_policy({"id": "accuracy", "check": "accuracy", "min": 0.97}, roles=["owner"]),
        performance=make_performance(per_class=30),
        findings=[make_finding("grass", effect=0.6), make_finding("*logo*\x1b")],
        attributes=[make_attribute(groups={"day": (220, 0.92), "night": (173, 0.70)})],
        expected={},
    )
    text = run("diff", old.path, new.path)
    for line in (
        "undecided -> fail",
        "accuracy: pass -> fail",
        "shortcuts: inconclusive -> absent",
        "(cat-grass): unlikely to be chance, 42 points -> unlikely to be chance, 60 points",
        "not listed -> unlikely to be chance",
        "accuracy: 89.5% -> 88.3% (change -1.2 points, 95% interval",
        "“lighting” (labelled), largest gap: 6 points -> 22 points",
        f"weights_digest: {record.model.weights_digest} -> {'f' * 64}",
        "The data differs",
        "rule accuracy, min: 0.75 -> 0.97",
        "roles: [] -> [owner]",
        "cat: [whiskers] -> absent",
    ):
        assert line in text
    assert "\x1b" not in text
    assert r"\*logo\*" in run("diff", old.path, new.path, "--format", "markdown")


def test_a_finding_is_not_gone_just_because_nobody_looked():
    changes = compare(make_record(), make_record(**PERFORMANCE_ONLY), {})
    assert all(line.endswith("not searched for") for line in changes["Findings"])
