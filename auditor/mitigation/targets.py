"""What to train against. The audit says which things, and never which training images have them."""

from dataclasses import dataclass

from auditor.errors import InputError
from auditor.instruments.vocabulary import normal_form
from auditor.policy.judgement import Judgement
from auditor.record.bundle import Bundle
from auditor.record.decisions import latest
from auditor.record.findings import Finding, Pattern
from auditor.record.schema import Record
from auditor.signoff.decisions import read_decisions
from auditor.spec.rules import ForbiddenRule

_MOST_KEYWORDS = 5


@dataclass(frozen=True)
class Target:
    """A concept whose presence or absence makes the model say a class."""

    class_name: str
    concept: str
    pattern: Pattern
    """What sorted the audit's images, high where they have the concept."""
    asked_for: bool = False
    """By a reviewer or a rule."""


def word_target(class_name: str, word: str, *, asked_for: bool = False) -> Target:
    return Target(class_name, word, Pattern(source="vocabulary", key=word), asked_for)


def from_findings(bundle: Bundle, notes: list[str]) -> list[Target]:
    """The findings that a reviewer called a bias or, with none, all that are confirmed and open.
    What made a `forbidden` rule fail is always among them."""
    decisions = latest([*Judgement(bundle.record).carried, *read_decisions(bundle)])
    decided = {d.finding: d.decision for d in decisions.values()}
    findings = bundle.record.findings
    chosen = [f for f in findings if decided.get(f.id) == "bias"]
    open_ones = [f for f in findings if f.id not in decided and not f.expected]
    confirmed = [f for f in open_ones if f.status == "confirmed"]
    if chosen and confirmed:
        notes.append(
            "Only the findings that a reviewer called a bias are used. Confirmed, undecided and "
            f"left alone: {_listed(confirmed)}."
        )
    chosen, forbidden = chosen or _without_review(confirmed, notes), _forbidden(bundle.record)
    if not chosen and not forbidden:
        unsettled = [f for f in open_ones if f.status == "inconclusive"]
        raise InputError(
            f"{bundle.path} has no confirmed finding that is still open, and none that a reviewer "
            "called a bias. "
            + (f"These are inconclusive: {_listed(unsettled)}. " if unsettled else "")
            + "Decide a finding with `auditor review`, or use `--from keywords`."
        )
    nameless = [f for f in chosen if f.withheld or (f.unnamed and not f.pattern)]
    if nameless:
        notes.append(f"Nothing is given to sort images by, so left alone: {_listed(nameless)}.")
    if len(nameless) == len(chosen) and not forbidden:
        raise InputError(
            f"{bundle.path}: {_listed(nameless)} cannot be labelled, because the report gives no "
            "word or pattern. Add pictures of it under `search.examples`, and audit again."
        )
    return [*(_target(f, f.id in decided) for f in chosen if f not in nameless), *forbidden]


def _without_review(confirmed: list[Finding], notes: list[str]) -> list[Finding]:
    """`expected` cannot name a pattern, so one that follows a named finding may be a proper
    feature that nobody could rule out."""
    unnamed = [f for f in confirmed if f.unnamed]
    if not unnamed or unnamed[0] is confirmed[0]:
        return confirmed
    notes.append(
        f"Unnamed and listed after a named finding, so left alone: {_listed(unnamed)}. "
        "To train against one, call it a bias in the review."
    )
    return [f for f in confirmed if f not in unnamed]


def _forbidden(record: Record) -> list[Target]:
    rules = [rule for rule in record.policy.rules if isinstance(rule, ForbiddenRule)]
    return [
        word_target(test.class_, normal_form(test.concept), asked_for=True)
        for test in (record.search.forbidden if record.search else [])
        if test.class_ is not None
        and any(
            test.concept in rule.concepts and (test.effect.low or 0) > rule.max_effect
            for rule in rules
        )
    ]


def from_keywords(bundle: Bundle, notes: list[str]) -> dict[str, list[str]]:
    """Each class's strongest flagged keywords, less those that name a class or are expected."""
    keywords = {
        named.name: [
            k.word for k in named.keywords if k.flagged and k.role == "suspect" and not k.withheld
        ][:_MOST_KEYWORDS]
        for named in bundle.record.classes
    }
    if not any(keywords.values()):
        cause = "flags no keyword" if bundle.record.naming else "has no keywords"
        raise InputError(
            f"{bundle.path} {cause}, so there is nothing to train against. "
            "Audit with `keywords` among the analyses, or use `--from findings`."
        )
    if bundle.record.model.checkpoint is None:
        notes.append(
            "These keywords are those of the audited weights. For the keywords at t*, audit a "
            "spec that names `model.checkpoints`, and give that bundle."
        )
    return {name: words for name, words in keywords.items() if words}


def _target(finding: Finding, asked_for: bool) -> Target:
    concept = finding.thing
    # A finding of release 0.1.0 has only its name.
    if (pattern := finding.pattern) is None:
        is_column = finding.named_by == "metadata"
        pattern = Pattern(source="metadata" if is_column else "vocabulary", key=concept)
    elif finding.lacking:
        pattern = pattern.model_copy(update={"sign": -pattern.sign})
    return Target(finding.class_, concept, pattern, asked_for)


def _listed(findings: list[Finding]) -> str:
    return ", ".join(f"{finding.id} ({finding.concept})" for finding in findings)
