"""Help before and after the run: `check`, next steps, thresholds and a clinician's words."""

import csv
import io
import json
import re
import shutil

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from auditor.analyses.performance.operating_points import in_use
from auditor.record.base import Estimate
from auditor.record.bundle import open_bundle
from tests.end_to_end.project import COLOURS
from tests.end_to_end.test_multi_label import judged, tables
from tests.end_to_end.test_nothing_drops_out import keys, listed

SIDES = ["benign", "=ill"]
FLOOR = {"id": "floor", "check": "accuracy", "min": 0.5}


def clinic(project, truth, scores, *rules, threshold=0.4, data=None, **columns):
    spec = tables(
        project,
        {"label": np.array(SIDES)[truth]},
        {SIDES[0]: 1 - scores, SIDES[1]: scores},
        **columns,
    )
    decision = {"positive": SIDES[1], "threshold": threshold}
    spec["model"] = {
        "kind": "predictions",
        "file": "scores.csv",
        "classes": SIDES,
        "decision": decision,
    }
    spec["data"] |= data or {}
    return spec | {"policy": {"rules": list(rules or [FLOOR])}}


def drawn(n=200, lead=3):
    truth = (np.arange(n) % 5 < 2).astype(int)
    return truth, expit(lead * (truth - 0.5) + np.random.default_rng(0).normal(size=n)).round(3)


def thresholds(project):
    file = project.folder / "thresholds.csv"
    outcome = project.command("export", project.out, "--format", "thresholds", "--out", file)
    assert outcome.code == 0
    assert "needs other images to confirm it" in outcome.console
    return list(csv.DictReader(io.StringIO(file.read_text("utf-8"))))


def test_each_threshold_has_the_figures_of_other_libraries(project):
    truth, scores = drawn()
    outcome = project.run(**clinic(project, truth, scores, data={"prevalence": {"=ill": "2%"}}))
    rows = thresholds(project)

    assert {row["class"] for row in rows} == {"'=ill"}
    assert [row["threshold"] for row in rows if row["shipped"] == "yes"] == ["0.4"]
    given = [200, *(np.sum(scores >= float(row["threshold"])) for row in rows), 0]
    assert len(rows) > 10
    assert np.diff(given).max() <= -10
    in_use = np.where(truth, 0.02 / 0.4, 0.98 / 0.6)
    for row in rows:
        said = (scores >= float(row["threshold"])).astype(int)
        expected = {"prevalence": 0.4, "prevalence_in_use": 0.02}
        for side, rate, value in ((1, "sensitivity", "ppv"), (0, "specificity", "npv")):
            expected[rate] = recall_score(truth, said, pos_label=side)
            expected[value] = precision_score(truth, said, pos_label=side)
            expected[f"{value}_in_use"] = precision_score(
                truth, said, pos_label=side, sample_weight=in_use
            )
            for name, among in ((rate, truth == side), (value, said == side)):
                ends = proportion_confint(
                    np.sum((truth == said)[among]), among.sum(), method="beta"
                )
                expected |= {f"{name}_low": ends[0], f"{name}_high": ends[1]}
        assert {name: float(row[name]) for name in expected} == pytest.approx(expected, abs=1e-5)
    assert re.search(r"On these images 40% .* In use 2% ", outcome.words)
    assert "must be checked on other images" in outcome.words

    shutil.rmtree(project.out / "evidence")  # As after `erase`, in the reviewer's install.
    lean = "import sys; sys.modules.update(torch=None, scipy=None)"
    process = project.start("export", str(project.out), "--format", "thresholds", prelude=lean)
    assert project.finish(process).console.count("'=ill,") == len(rows)

    file = project.out / "audit.json"
    record = json.loads(file.read_text("utf-8"))
    del record["performance"]["operating_points"]
    file.write_text(json.dumps(record), "utf-8")
    older = project.command("export", project.out, "--format", "thresholds")
    assert (older.code, "An earlier release" in older.console) == (2, True)


def test_predictive_values_in_use_cover_the_truth():
    def rate(hits, n):
        low, high = proportion_confint(hits, n, method="beta")
        return Estimate(value=hits / n, low=low, high=high)

    draws = np.random.default_rng(0).binomial([40, 100], [0.9, 0.98], (300, 2))
    found = [in_use(0.02, rate(hits, 40), rate(spared, 100)) for hits, spared in draws]
    ppv, npv = 0.018 / (0.018 + 0.98 * 0.02), 0.98**2 / (0.98**2 + 0.002)
    assert np.mean([one.ppv.low <= ppv <= one.ppv.high for one in found]) >= 0.95
    assert np.mean([one.npv.low <= npv <= one.npv.high for one in found]) >= 0.95


def test_labels_have_thresholds_that_respect_units_and_hard_labels_have_none(project):
    truth, scores = (np.repeat(column, 4) for column in drawn(40))
    spec = tables(
        project,
        {"a": truth, "b": 1 - truth},
        {"a": scores, "b": 1 - scores},
        person=np.arange(160) // 4,
    )
    spec["data"] = {"audit": "audit.csv", "unit": "person", "prevalence": {"b": 0.1}}
    project.run(**spec)
    shipped = [row for row in thresholds(project) if row["shipped"] == "yes"]
    assert [(row["class"], row["prevalence_in_use"]) for row in shipped] == [
        ("a", ""),
        ("b", "0.1"),
    ]
    alone = proportion_confint(np.sum((scores >= 0.5) & (truth == 1)), 64, method="beta")[0]
    assert float(shipped[0]["sensitivity_low"]) < alone - 0.05

    hard = project.run("hard", **clinic(project, truth, scores.round()))
    refused = project.command("export", hard.bundle, "--format", "thresholds")
    assert (refused.code, "hard labels" in refused.console) == (2, True)


@pytest.mark.parametrize(
    ("prevalence", "phrase"),
    [
        ({"benin": 0.2}, "Did you mean 'benign'"),
        ({"benign": 0}, "above 0 and under 1"),
        ({"benign": 1}, "above 0 and under 1"),
        ({"benign": 2}, "write 2%"),
        ({"benign": 0.5, "=ill": 0.02}, "add up to 52%"),
    ],
)
def test_a_wrong_prevalence_is_refused(project, prevalence, phrase):
    spec = clinic(project, *drawn(10), data={"prevalence": prevalence})
    project.command("check", project.spec(**spec)).assert_refused(phrase)


def test_page_one_speaks_as_a_clinician_and_asks_for_no_images_in_vain(project):
    truth = np.repeat([0, 1], 60)
    scores = np.where(np.arange(120) < 70, 0.1, 0.9) + np.arange(120) / 10_000
    rule = {"id": "r", "check": "specificity", "min": 0.85}
    outcome = project.run(**clinic(project, truth, scores, rule))
    result, page = outcome.rule("r"), outcome.words.partition("could not check")[0]

    assert (result["status"], result["value"]) == ("inconclusive", pytest.approx(50 / 60))
    assert result["more_images"] is None
    assert "for 0 of the 60 other images" in page
    assert "Specificity 100%" in page
    assert "The lower of sensitivity and specificity" in page
    assert "which is the sensitivity for “=ill”, is 83.3%" in page
    assert "(specificity)" not in page
    assert "improve the model or move its decision threshold" in page
    assert not re.search("[Aa]dd about|missing evidence", page)


def test_auc_is_required_at_each_hospital(project):
    truth, scores = drawn(300, lead=6)
    site = np.repeat(["east", "north", "west"], 100)
    scores[200:] = np.random.default_rng(0).uniform(size=100)
    rule = {"check": "auc", "min": 0.8, "class": "=ill"}
    spec = clinic(
        project,
        truth,
        scores,
        rule | {"id": "all"},
        rule | {"id": "each", "attribute": "site"},
        site=site,
    )
    outcome = project.run(**spec)
    assert [outcome.rule(name)["status"] for name in ("all", "each")] == ["pass", "fail"]
    assert outcome.rule("each")["value"] == pytest.approx(roc_auc_score(truth[200:], scores[200:]))
    assert "in the group “west”" in outcome.rule("each")["sentence"]
    assert "ROC curve in each group fails" in outcome.words
    spec["policy"]["rules"][1]["attribute"] = "stie"
    project.run("slip", **spec).assert_refused("Did you mean 'site'")


def test_a_label_is_judged_in_each_group(project):
    truth, site = np.arange(400) % 10 == 0, np.repeat(["east", "west"], 200)
    truth, missed = truth.astype(int), (truth & (site == "west")).astype(int)
    spec = tables(project, {"a": truth, "b": truth}, {"a": truth, "b": truth - missed}, site=site)
    record = open_bundle(project.run(**spec).bundle).record
    for check in ("recall", "accuracy"):  # Never giving a rare label is accurate.
        assert judged(record, check=check, min=0.7, attribute="site").status == "fail"
    absent = judged(record, check="npv", min=0.7, attribute="site")
    assert (absent.status, "never gives this label in “west”" in absent.sentence) == (
        "inconclusive",
        True,
    )
    assert (
        judged(record, check="recall", min=0.7, attribute="site", **{"class": "a"}).status == "pass"
    )


def foreseen(project, **spec):
    outcome = project.command("check", project.spec(**spec))
    assert outcome.code == 0
    enough = re.findall(r"Enough images for: (.*)", outcome.console)
    lacking = dict(re.findall(r"cannot settle (\S+)\. (.*)", outcome.console))
    return ", ".join(enough).split(", "), lacking, outcome.console


def test_check_names_the_rules_that_need_more_images_and_the_number_is_about_right(project):
    rules = [FLOOR, {"id": "recall", "check": "recall", "min": 0.8}]
    listed(project, {"a": (60, 1)})
    enough, lacking, console = foreseen(project, **keys(*rules))
    assert (enough, [*lacking]) == (["floor"], ["recall"])
    assert "halfway between its limit and perfect" in console
    assert re.search(r"performance: under 1 min\n  groups: under 1 min", console)

    needed = 60 + int(re.search(r"about (\d+) more", lacking["recall"])[1])
    listed(project, {"a": (needed, 0.9)})
    assert project.run(**keys(*rules)).code == 0
    assert not foreseen(project, **keys(*rules))[1]
    listed(project, {"a": (needed // 2, 0.9)})
    assert project.run("half", **keys(*rules)).code == 3


def test_check_counts_units(project):
    truth, scores = drawn(200)
    spec = clinic(project, truth, scores, FLOOR | {"min": 0.8}, bed=np.arange(200) // 20)
    assert foreseen(project, **spec)[0] == ["floor"]
    spec["data"] = {"audit": "audit.csv", "unit": "bed"}
    assert "more images" in foreseen(project, **spec)[1]["floor"]


@pytest.mark.parametrize("each", [1, 12])
def test_check_covers_every_kind_of_rule_or_says_that_it_cannot(project, each):
    rows = [(name, colour, site) for name, colour in COLOURS.items() for site in "ab" * each]
    floors = ("accuracy", "recall", "precision", "specificity", "npv", "f1", "auc", "worst_group")
    ceilings = (
        "calibration",
        "gap",
        "equalized_odds",
        "demographic_parity",
        "robustness",
        "regression",
    )
    rules = [{"check": check, "min": 0.95} for check in (*floors, "four_fifths")]
    rules += [{"check": check, "max": 0.03} for check in ceilings]
    rules += [{"check": "shortcuts", "max_effect": 0.2}]
    rules = [rule | {"id": rule["check"]} for rule in rules]
    rules += [rule | {"id": f"{rule['id']}-by", "attribute": "lighting"} for rule in rules[:7]]
    rules += [{"id": "gap-change", "check": "regression", "metric": "gap", "max": 0.05}]
    unseen = [
        {"id": "cue", "check": "forbidden", "concepts": ["grass"], "max_effect": 0.1},
        {"id": "probed", "check": "gap", "attribute": "logo", "max": 0.1},
    ]
    _, lacking, console = foreseen(
        project,
        data=project.grouped(rows),
        probes={"logo": {"with": "a logo", "without": "no logo"}},
        analyses=["groups", "shortcuts"],
        policy={"rules": rules + unseen},
    )
    assert [*lacking] == [rule["id"] for rule in rules]
    assert all(re.search(r"\d (more )?images", step) for step in lacking.values()), lacking
    assert all(f"Not foreseen for {rule['id']}:" in console for rule in unseen)
    assert f"about {120 if each == 1 else 51} more" in lacking["regression"]


def test_check_foresees_each_label(project):
    common, rare = np.arange(300) % 2, (np.arange(300) < 12).astype(int)
    spec = tables(project, {"common": common, "rare": rare}, {"common": common, "rare": rare})
    rules = [
        {"id": "found", "check": "recall", "min": 0.8},
        {"id": "honest", "check": "calibration", "class": "common", "max": 0.2},
    ]
    enough, lacking, _ = foreseen(project, **spec, policy={"rules": rules})
    assert enough == ["honest"]
    step = r"The report would say: Ask the engineer to add about [\d,]+ more images of “rare”"
    assert re.match(step, lacking["found"])
