"""Dates and sentences as a reader expects them, and the templates' filters."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from markupsafe import Markup, escape

from auditor.policy.waivable import margin_sentence
from auditor.record.base import Estimate
from auditor.record.evidence import Picture
from auditor.record.naming import WITHHELD, Keyword
from auditor.record.phrases import (
    Unit,
    amount,
    counted,
    limit_text,
    listing,
    number,
    percent,
    quoted,
    roughly,
)
from auditor.record.rules import RuleResult
from auditor.spec.dates import MONTHS

DISCLAIMER = (
    "This report records tests of one model on the data it names. A pass means that the results "
    "meet the policy it names. Other biases may exist. It is not legal advice, a certificate or a "
    "conformity assessment."
)
_TOPICS = {
    "recall": "sensitivity (recall)",
    "precision": "positive predictive value",
    "npv": "negative predictive value",
    "f1": "the F1 score",
    "auc": "the area under the ROC curve",
    "not_constant": "giving more than one answer",
    "gap": "gaps between groups",
    "worst_group": "the worst-served group",
    "equalized_odds": "error rates between groups",
    "demographic_parity": "answer rates between groups",
    "four_fifths": "the ratio of answer rates between groups",
    "shortcuts": "what the model relies on",
    "forbidden": "forbidden features",
    "keywords": "forbidden words",
    "regression": "change since the earlier audit",
    "max_skipped": "the images left out",
    "data.audit": "the audit images",
    "data.train": "overlap with the training images",
    "data.decoding": "how the pictures are read",
}


def interval(estimate: Estimate, unit: Unit = "percent") -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{number(estimate.low, unit)} to {number(estimate.high, unit)}"


def in_points(estimate: Estimate) -> str:
    ends = interval(estimate, "points")
    return amount(estimate.value, "points") + (f" (95% interval {ends})" if ends else "")


def topic(rule: RuleResult) -> str:
    """What a rule is about, for a reader who has never seen the policy's ids."""
    about = rule.topic or _TOPICS.get(rule.check, rule.check.replace("_", " "))
    return about + " in each group" * rule.in_each_group


def topics(rules: Iterable[RuleResult]) -> list[str]:
    """One for each rule, so that a list's count is right. Rules on one topic add their ids."""
    each = [(topic(rule), rule.id) for rule in rules]
    counts = Counter(about for about, _ in each)
    return [about + f" (rule {quoted(id_)})" * (counts[about] > 1) for about, id_ in each]


def finished(caption: str) -> str:
    """Up to the end of its last whole sentence, or empty. A list's number ends no sentence."""
    ends = list(re.finditer(r"(?<![\s:]\d)[.!?][\"”')]*(?=\s|$)", caption))
    return caption[: ends[-1].end()] if ends else ""


def keyword(entry: Keyword) -> str:
    return WITHHELD if entry.withheld else entry.word


def outcome(picture: Picture, answer: str | None = None) -> str:
    """Of an object or a box: "missed person", "found person", "false person box" and so on."""
    answer = answer or picture.predicted
    return f"found {answer}" if picture.case == "object" and answer == picture.label else answer


def depicted(picture: Picture) -> str:
    return picture.label if picture.case == "image" else f"a {outcome(picture)}, in a white frame"


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    text = text.strip()
    return upper_first(text) + ("" if text.endswith((".", "?", "!")) else ".")


def within(sentences: list[str], most: int) -> str:
    """As many whole sentences as fit in `most` characters, and always the first."""
    fitting = sum(end <= most + 1 for end in accumulate(len(one) + 1 for one in sentences))
    return " ".join(sentences[: max(fitting, 1)])


def prose(text: str) -> Markup:
    """The engine's own advice, with the keys that it puts in backticks set as code."""
    return Markup(re.sub(r"`([\w.: -]+)`", r"<code>\1</code>", str(escape(text))))


def day(date: datetime.date) -> str:
    if isinstance(date, datetime.datetime):
        date = utc(date)
    return f"{date.day} {MONTHS[date.month - 1]} {date.year}"


def moment(time: datetime.datetime) -> str:
    return f"{day(time)}, {utc(time):%H:%M} UTC"


def utc(time: datetime.datetime) -> datetime.datetime:
    return time.astimezone(datetime.UTC) if time.tzinfo else time


FILTERS = {
    function.__name__: function
    for function in (
        amount,
        counted,
        day,
        depicted,
        finished,
        interval,
        keyword,
        margin_sentence,
        moment,
        number,
        outcome,
        percent,
        prose,
        quoted,
        roughly,
        topic,
        sentence,
        upper_first,
        within,
    )
} | {"round_amount": limit_text, "listing": lambda words, most=12: listing(words, most)}
