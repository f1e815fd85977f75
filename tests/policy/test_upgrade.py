"""Records of earlier releases gain the codes that rules and reports now read."""

import json
import shutil
from pathlib import Path

import pytest

from auditor.policy.evaluate import evaluate
from auditor.record.bundle import open_bundle
from auditor.report.render import render_html
from auditor.report.wording import within
from auditor.spec.rules import Policy
from tests.bundles import make_bundle
from tests.factories import make_finding

FIXTURES = Path(__file__).parents[1] / "signoff" / "fixtures"
STORED = sorted(file.parent for file in FIXTURES.rglob("audit.json"))
HARD_LABELS = "The model gives hard labels only, with no scores."
UNKNOWN_IMAGES = (
    "The captioner does not know such images: too many of its captions do not fit their pictures. "
    "So no caption or keyword is shown."
)


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: str(folder.relative_to(FIXTURES)))
def test_a_stored_record_gains_codes_and_keeps_its_values(folder):
    content = (folder / "audit.json").read_bytes()
    stored, record = json.loads(content), open_bundle(folder).record
    assert (folder / "audit.json").read_bytes() == content
    assert record.warnings == stored["warnings"]
    for rule, was in zip(record.rules, stored["rules"], strict=True):
        assert " ".join(rule.sentences) == rule.sentence == was["sentence"]
    assert any(rule.sentences[1:] for rule in record.rules)
    for finding, was in zip(record.findings, stored["findings"], strict=True):
        assert finding.unnamed == ("unnamed pattern" in was["concept"])


def test_each_sentence_that_an_earlier_release_read_becomes_a_code(tmp_path):
    folder = shutil.copytree(FIXTURES / "0.2.0" / "records" / "every-check", tmp_path / "old")
    stored = json.loads((folder / "audit.json").read_bytes())
    first = stored["findings"][0]
    stored["findings"] = [
        first | {"concept": "unnamed pattern 12ab", "named_by": None, "lacking": True},
        first | {"concept": "no collar", "named_by": "word", "lacking": True},
        first | {"concept": "no entry sign", "named_by": "word", "lacking": False},
    ]
    stored["warnings"] = ["Few images.", "The rule “any-gap” was not applied, because of this."]
    stored["analyses"] = [{"name": "keywords", "ran": False, "reason": UNKNOWN_IMAGES}]
    stored["search"]["incomplete"] = "One class is small. Another is too."
    for row in stored["performance"]["classes"]:
        row["auc"] = {"value": None, "low": None, "high": None, "reason": HARD_LABELS}
    (folder / "audit.json").write_text(json.dumps(stored), encoding="utf-8")

    record = open_bundle(folder).record
    assert [(f.unnamed, f.thing) for f in record.findings] == [
        (True, "unnamed pattern 12ab"),
        (False, "collar"),
        (False, "no entry sign"),
    ]
    assert record.warning_codes == {1: "rule_not_applied"}
    assert record.search.gaps == ["One class is small.", "Another is too."]
    rules = [
        {"id": "auc", "check": "auc", "min": 0.5},
        {"id": "words", "check": "keywords", "concepts": ["grass"]},
    ]
    policy = Policy.model_validate({"rules": rules})
    auc, words, *_ = evaluate(record.model_copy(update={"policy": policy}))
    assert (auc.status, words.status) == ("not_assessed", "not_assessed")
    assert auc.next_step == "Ask the engineer to give the audit the model's score for each class."
    assert words.sentence == UNKNOWN_IMAGES


def test_the_words_of_a_new_record_are_never_read(tmp_path):
    finding = make_finding("unnamed pattern of tiles", unnamed=False)
    warning = "The rule “mine” was not applied by its author."
    bundle = open_bundle(make_bundle(tmp_path, findings=[finding], warnings=[warning]).path)
    assert not bundle.record.findings[0].unnamed
    assert "One rule of the policy" not in render_html(bundle)


@pytest.mark.parametrize(
    ("most", "shown"),
    [(5, "By St. Mary."), (16, "By St. Mary."), (17, "By St. Mary. Then")],
)
def test_page_one_shows_whole_sentences(most, shown):
    assert within(["By St. Mary.", "Then"], most) == shown
