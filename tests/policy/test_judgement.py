import datetime

import pytest

from auditor.policy import judgement as module
from auditor.policy.evaluate import evaluate
from auditor.policy.judgement import Judgement
from auditor.record.decisions import ReviewDecision
from auditor.signoff.reviewed_verdict import reviewed_verdict
from tests.factories import STARTED, make_finding, make_policy, make_record

RULE = {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.3}


def decided(choice):
    return ReviewDecision(
        finding="cat-grass", decision=choice, reason="Seen.", reviewer="Reviewer", time=STARTED
    )


def test_each_set_of_decisions_is_evaluated_once(monkeypatch):
    judgement = Judgement(make_record(policy=make_policy(RULE), findings=[make_finding()]))
    calls = []
    monkeypatch.setattr(module, "evaluate", lambda *given: calls.append(given) or evaluate(*given))
    bias, fair = decided("bias"), decided("legitimate")
    statuses = [judgement.rules(d)[0].status for d in ([], [bias], [bias, fair], [fair, bias], [])]
    assert statuses == ["inconclusive", "fail", "pass", "fail", "inconclusive"]
    assert len(calls) == 3


@pytest.mark.parametrize(("recorded", "verdict"), [("not_assessed", "pass"), ("fail", "fail")])
def test_a_recorded_result_stands_only_if_it_gives_a_worse_verdict(recorded, verdict):
    record = make_record(policy=make_policy(RULE), findings=[make_finding()])
    stored = record.rules[0].model_copy(update={"status": recorded})
    judgement = Judgement(record.model_copy(update={"rules": [stored]}))
    day = datetime.date(2030, 1, 1)
    assert reviewed_verdict(judgement, [decided("legitimate")], day).verdict == verdict
