"""The diagnostic measures in the report, the exports and `diff`."""

import json

import numpy as np
import pytest

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.groups.measures import measure_attributes
from auditor.analyses.performance.answered import Answered
from auditor.analyses.performance.measures import measure_performance
from auditor.report.diff import compare
from auditor.report.exports.cyclonedx import to_cyclonedx
from auditor.report.exports.markdown import to_markdown
from auditor.report.render import render_html
from auditor.spec.settings import GroupSettings
from tests.analyses.test_class_measures import curves_of, made_up, reference
from tests.bundles import make_bundle
from tests.factories import make_record

MODEL = make_record().model


def record_of(data, decision=None):
    performance = measure_performance(Answered(**data))
    if data["log_probabilities"] is not None:
        performance = performance.model_copy(update={"curves": curves_of(data)})
    site = Grouping("site", [("north", "south")[unit % 2] for unit in data["units"]])
    return make_record(
        model=MODEL.model_dump() | {"classes": data["classes"], "decision": decision},
        performance=performance,
        attributes=measure_attributes(Answered(**data), [site], GroupSettings()),
        classes=[],
    )


def lesions(*names):
    """35 of 105 cancers are missed, and 200 of 400 images of the first class are called cancer."""
    labels = np.repeat(np.arange(len(names) + 1), [400] * len(names) + [105])
    predictions = labels.copy()
    predictions[:200], predictions[-35:] = len(names), 0
    data = {"labels": labels, "predictions": predictions, "units": np.arange(len(labels))}
    return data | {"classes": [*names, "cancer"], "log_probabilities": None}


@pytest.mark.parametrize("decision", [None, {"positive": "cancer", "threshold": 0.3}])
def test_page_one_counts_the_misses_of_the_positive_class_or_of_both(tmp_path, read, decision):
    bundle = make_bundle(tmp_path, record_of(lesions("mole"), decision))
    page = read(bundle, "summary")
    counts = "missed 35 of the 105 images of “cancer”, and wrongly said “cancer” for 200 of the 400"
    assert counts in page
    assert ("missed 200 of the 400 images of “mole”" in page) == (decision is None)
    assert ("Sensitivity (recall) 66.7%" in page) == (decision is not None)
    assert counts in to_markdown(bundle.record, {}, signed=False)
    section = read(bundle, "performance")
    assert "Why a figure for AUC is not assessed: The model gives hard labels only" in section
    assert "ROC curves and reliability" not in section


def test_page_one_singles_out_none_of_a_few_classes(tmp_path, read):
    page = read(make_bundle(tmp_path, record_of(lesions("mole", "wart"))), "summary")
    assert "“cancer”: 35 of 105 missed, 200 false alarms." in page
    figures = page.partition("Next:")[2].partition(" The policy's rules ")[0]
    assert figures.count("“mole”") == figures.count("“wart”") == 1


def test_the_report_has_the_measures_and_marks_the_shipped_decision(tmp_path, read):
    data = made_up(2)
    bundle = make_bundle(tmp_path, record_of(data))
    wanted, north = reference(data, 1), reference(data, 1, data["units"] % 2 == 0)
    for name in ("specificity", "npv", "f1", "auc"):
        assert f" {round(100 * wanted[name], 1):g}% " in read(bundle, "performance")
        assert f" {round(100 * north[name], 1):g}% " in read(bundle, "groups")
    page = render_html(bundle)
    assert f"false alarms {round(100 - 100 * wanted['specificity'], 1):g}%" in page
    assert page.count('aria-label="Reliability diagram') == 2


def test_the_model_card_and_diff_take_the_measures():
    data = made_up(2)
    record = record_of(data)
    card = json.loads(to_cyclonedx(record, "0" * 64, {}))["components"][0]["modelCard"]
    found = {(m["type"], m["slice"]): m for m in card["quantitativeAnalysis"]["performanceMetrics"]}
    for place, rows in (("", slice(None)), (", site=north", data["units"] % 2 == 0)):
        value = float(found["AUC", f"class=class 1{place}"]["value"])
        assert value == pytest.approx(reference(data, 1, rows)["auc"], abs=1e-6)
    lines = compare(record, record_of(made_up(2, ties=True)), {})["Performance"]
    assert {"specificity", "F1", "AUC", "calibration error"} <= {x.split(" of ")[0] for x in lines}
