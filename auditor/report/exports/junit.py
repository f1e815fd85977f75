"""JUnit XML: a test case for each rule."""

import re
from collections import Counter
from xml.etree import ElementTree

from auditor.policy.judgement import Judgement
from auditor.record.schema import Record
from auditor.report.exports import phrases
from auditor.report.wording import DISCLAIMER

# Tools show a skipped test as harmless, and a rule that is not settled is not.
_ELEMENTS = {"fail": "failure", "inconclusive": "error", "not_assessed": "error"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def to_junit(record: Record, names: phrases.Names, rejected: str = "") -> str:
    judgement = Judgement(record)
    outcomes = Counter(_ELEMENTS.get(rule.status) for rule in record.rules)
    totals = {
        "tests": str(len(record.rules) + bool(rejected)),
        "failures": str(outcomes["failure"] + bool(rejected)),
        "errors": str(outcomes["error"]),
        "time": f"{(record.run.finished - record.run.started).total_seconds():.0f}",
    }
    root = ElementTree.Element("testsuites", {"name": "auditor", **totals})
    suite = ElementTree.SubElement(
        root, "testsuite", {"name": record.system.title, **totals, "skipped": "0"}
    )
    for rule in record.rules:
        # With the version in it, a tool would lose each test's history at every release.
        case = ElementTree.SubElement(suite, "testcase", classname=record.system.name, name=rule.id)
        if kind := _ELEMENTS.get(rule.status):
            detail = ElementTree.SubElement(case, kind, type=rule.status, message=rule.sentence)
        else:
            detail = ElementTree.SubElement(case, "system-out")
        detail.text = f"{rule.demand}\n{phrases.account(judgement, rule)}"
    if rejected:
        case = ElementTree.SubElement(
            suite, "testcase", classname=record.system.name, name=phrases.SIGN_OFF
        )
        ElementTree.SubElement(case, "failure", type="rejected", message=rejected)
    lines = [phrases.verdict(record), *phrases.reviewed(judgement, names)]
    lines += [*phrases.limits(record), DISCLAIMER]
    ElementTree.SubElement(suite, "system-out").text = "\n".join(lines)
    ElementTree.indent(root)
    text = _NOT_XML.sub(_escaped, ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _escaped(match: re.Match[str]) -> str:
    """Spell out a character that XML cannot hold, so that distinct ids stay distinct."""
    return match[0].encode("unicode_escape").decode()
