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
    finding: Finding | None = None

    @property
    def share(self) -> float:
        """Of the audit's images that had the concept. Half, where the bundle does not say."""
        if not (self.finding and (comparisons := self.finding.comparisons)):
            return 0.5
        share = sum(c.n_with for c in comparisons) / sum(
            c.n_with + c.n_without for c in comparisons
        )
        return 1 - share if self.finding.lacking else share


def word_target(class_name: str, word: str, *, asked_for: bool = False) -> Target:
    return Target(class_name, word, Pattern(source="vocabulary", key=word), asked_for)


def from_findings(bundle: Bundle, notes: list[str]) -> list[Target]:
    """What a reviewer called a bias, and what made a `forbidden` rule fail. With neither, the open
    questions with the advice `shortcut`. A bundle without any advice gives its confirmed ones."""
    decisions = latest([*Judgement(bundle.record).carried, *read_decisions(bundle)])
    decided = {d.finding: d.decision for d in decisions.values()}
    findings, forbidden = bundle.record.findings, _forbidden(bundle.record)
    biases = {f.id: f for f in findings if decided.get(f.id) == "bias"}
    # A tie cannot be trained against, so its parts stand for themselves.
    covering = {f.id for f in findings if f.comparisons or not f.tie}
    questions = [
        f for f in findings if f.is_open and f.id not in decided and f.part_of not in covering
    ]
    shortcuts = [f for f in questions if f.advice == "shortcut"]
    # Beside a thing that images have or lack, a matter of degree is mostly a blend that holds it.
    things = [f for f in shortcuts if not (f.halves or f.withheld)]
    confirmed = [f for f in questions if f.status == "confirmed"]
    if biases or forbidden:
        chosen = [f for f in biases.values() if f.part_of not in biases]
        which = "what a reviewer called a bias, or a rule forbids"
    elif shortcuts:
        chosen, which = things or shortcuts, "the plainest findings with the advice `shortcut`"
    elif confirmed and any(f.advice for f in findings):
        raise InputError(
            f"{bundle.path} has no open question with the advice `shortcut`, and no finding that a "
            f"reviewer called a bias. These are confirmed: {_listed(confirmed)}. Each may be a "
            "fair sign of its class, and training against one of those costs accuracy. If one is "
            "a flaw, call it a bias with `auditor review`, and run this again."
        )
    else:
        chosen, which = _without_review(confirmed), "named findings, since one comes first"
        notes.append(
            "The bundle gives no advice, so a confirmed finding may be a fair sign of its class. "
            "Review the findings, or audit again, before you rely on these weights."
        )
    if not chosen and not forbidden:
        raise InputError(
            f"{bundle.path} has no confirmed finding or shortcut that is still open, and none that "
            "a reviewer called a bias. "
            + (f"These are inconclusive: {_listed(questions)}. " if questions else "")
            + "Decide a finding with `auditor review`, or use `--from keywords`."
        )
    taken = {f.thing for f in chosen} | {target.concept for target in forbidden}
    if others := [f for f in questions if f in shortcuts + confirmed and f.thing not in taken]:
        notes.append(
            f"Training is only against {which}. Undecided and left alone: {_listed(others)}. "
            "To train against one, call it a bias in the review."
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


def _without_review(confirmed: list[Finding]) -> list[Finding]:
    """`expected` cannot name a pattern, so one that follows a named finding may be a proper
    feature that nobody could rule out."""
    return [f for f in confirmed if confirmed[0].unnamed or not f.unnamed]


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
    return Target(finding.class_, concept, pattern, asked_for, finding)


def _listed(findings: list[Finding]) -> str:
    return ", ".join(f"{finding.id} ({finding.concept})" for finding in findings)
