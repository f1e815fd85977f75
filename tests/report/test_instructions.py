"""The text for the instructions for use never leaves out a large fall."""

from auditor.record.base import Estimate
from auditor.record.robustness import ClassRobustness, Trial
from auditor.report.exports.markdown import to_markdown
from auditor.report.robustness import robustness_series
from tests.factories import make_policy, make_record


def row(name, *falls, spread=0.3):
    trials = [
        Trial(
            change="blur",
            way="",
            strength=strength,
            done=f"blurred by {strength}",
            standard=True,
            n=20,
            units=20,
            altered=20,
            recall_before=0.9,
            recall_after=0.9 - fall,
            fall=Estimate(value=fall, low=fall - spread, high=fall + spread),
            changed=Estimate(value=fall, low=0, high=1),
            at_least=fall - spread,
            groups=[],
        )
        for strength, fall in enumerate(falls, 1)
    ]
    return ClassRobustness(class_=name, available=20, trials=trials, too_small=[])


def text(*rows, **rule):
    policy = make_policy({"id": "changes", "check": "robustness", "max": 0.1} | rule)
    return robustness_series(make_record(robustness=list(rows), policy=policy))[0].sentence


def test_a_large_fall_is_stated_under_a_lenient_rule_that_is_inconclusive():
    said = text(row("cat", 0.3), max=0.4)
    assert "too small to show whether the recall of “cat” falls by more than 40 points" in said
    assert "“cat” falls from 90% to 60% when images are blurred by 1." in said


def test_a_failure_hides_neither_a_milder_fall_nor_a_larger_one_nor_another_class():
    said = text(row("cat", 0.3, 0.5, 0.8), row("dog", 0, 0, 0.25))
    assert "clearly worse when images are blurred by 2. The recall of “cat” then falls" in said
    assert "from 90% to 40%, a loss of 50 points" in said
    assert all(f"to {after}% when" in said for after in ("60", "10", "65"))
    assert said.count("to 40%") == 1


def test_a_small_fall_is_stated_only_where_a_rule_for_its_class_is_stricter():
    rows = row("cat", 0.06, spread=0.03), row("dog", 0.07, spread=0.02)
    assert "falls" not in text(*rows)
    assert text(*rows, max=0.05, **{"class": "cat"}).endswith(
        "tried. In the sample, the recall of “cat” falls from 90% to 84% when images are "
        "blurred by 1."
    )


def test_the_markdown_export_has_the_whole_text_and_keeps_names_as_text():
    rows = [row(f"<b>{n}", 0.2, 0.3 - n / 100) for n in range(6)]
    exported = to_markdown(make_record(robustness=rows), {}, signed=False)
    section = exported.partition("## For the instructions for use")[2].partition("\n## ")[0]
    assert "- **Blur.** When images are blurred by 1" in section
    assert "Recall also falls for 2 more classes, by up to 26 points" in section
    assert "<b>" not in section
    assert "instructions for use" not in to_markdown(make_record(), {}, signed=False)
