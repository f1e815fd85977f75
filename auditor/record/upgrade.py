"""Fills in the codes that records of 0.1.0 and 0.2.0 lack. No other module reads a sentence.

The texts here are those releases' own, so they never change. Nor does the stored file.
"""

import re
from typing import Any

from auditor.record.base import rewritten
from auditor.record.findings import Finding, Search
from auditor.record.performance import Performance
from auditor.record.rules import RuleResult
from auditor.record.schema import Record
from auditor.record.subject import AnalysisStatus

_HARD_LABELS = "The model gives hard labels only, with no scores."
_UNKNOWN_IMAGES = "The captioner does not know such images:"
_UNNAMED = "unnamed pattern"
_NOT_APPLIED = re.compile(r"The rule “.*” was not applied", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=\.) ")


def upgraded(record: Record) -> Record:
    """A record that was stored with codes stays as it is."""
    return record if "warning_codes" in record.model_fields_set else rewritten(record, _with_codes)


def _with_codes(part: Any) -> Any:
    codes = _codes(part)
    return part.model_copy(update=codes) if codes else part


def _codes(part: Any) -> dict[str, Any]:
    match part:
        case Record():
            unapplied = (n for n, text in enumerate(part.warnings) if _NOT_APPLIED.match(text))
            return {"warning_codes": dict.fromkeys(unapplied, "rule_not_applied")}
        case RuleResult():
            return {"sentences": _SENTENCE_END.split(part.sentence)}
        case Search(incomplete=str(text)):
            return {"gaps": _SENTENCE_END.split(text)}
        case Performance():
            return {
                "hard_labels": any(c.auc and c.auc.reason == _HARD_LABELS for c in part.classes)
            }
        case AnalysisStatus(reason=str(text)) if text.startswith(_UNKNOWN_IMAGES):
            return {"code": "unknown_images"}
        case Finding(named_by=None) if part.concept.startswith(_UNNAMED):
            return {"unnamed": True}
        case Finding(lacking=True):
            return {"absence_of": part.concept.removeprefix("no ")}
    return {}
