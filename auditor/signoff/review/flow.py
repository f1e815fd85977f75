"""What the review page shows and does. It knows nothing of HTTP."""

import datetime
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_config_path

from auditor.errors import InputError
from auditor.policy.carry_over import inherited, lapse
from auditor.policy.judgement import Judgement
from auditor.policy.questions import questions
from auditor.record.bundle import DECISIONS, RECORD, RECORD_PDF, REPORT_HTML, Bundle
from auditor.record.decisions import (
    Choice,
    Entry,
    FindingName,
    ReviewDecision,
    Withdrawal,
    latest,
    read_entries,
)
from auditor.record.digests import digest_bytes, digest_file
from auditor.record.findings import Finding
from auditor.record.previous import PreviousDecision
from auditor.record.rules import RuleResult
from auditor.report.tables import ordered_findings
from auditor.signoff.decisions import (
    append_decisions,
    now,
    read_decisions,
    today,
    why_margin_is_refused,
)
from auditor.signoff.review.answers import find_checks
from auditor.signoff.review.dates import end_date
from auditor.signoff.review.drafts import Drafts, plain
from auditor.signoff.review.margins import as_typed, typed_margin
from auditor.signoff.review.release import Release, signatures_of
from auditor.signoff.reviewed_verdict import ReviewedVerdict, reviewed_verdict
from auditor.signoff.text import one_line, tidy

Form = Mapping[str, str]


@dataclass(frozen=True)
class State:
    """The review as it is on disk at one moment."""

    decided: dict[str, ReviewDecision]
    """By subject."""
    inherited: dict[str, PreviousDecision]
    """Those of `decided` that come from the earlier audit."""
    names: dict[str, FindingName]
    """By finding id."""
    parts: dict[str, list[Finding]]
    """By the id of each finding that is not itself shown as a part: what its decision covers."""
    reviewed: ReviewedVerdict
    open_pages: list[str]
    """The questions, then the rules, that wait for a decision."""
    to_read: list[str]
    """For a later signer: every finding with its parts, then the rules that needed a decision."""
    digest: str
    release: Release

    @property
    def seen(self) -> str:
        """Changes with any decision or signature."""
        return f"{self.digest} {len(self.release.signatures)}"


@dataclass(frozen=True)
class Question:
    """The form on a finding or a rule."""

    about: str
    subject: str
    made: ReviewDecision | None
    recorded: dict[str, str]
    form: dict[str, str]
    """What is recorded, and over it what was typed since."""
    seen: str
    """Changes with whatever an answer would replace or cover."""
    answered_by_bias: bool
    takes_margin: bool

    @property
    def unsent(self) -> bool:
        return any(plain(self.form[field]) != text for field, text in self.recorded.items())


class Review:
    def __init__(self, bundle: Bundle, templates: Path | None = None) -> None:
        self.bundle, self.record, self.templates = bundle, bundle.record, templates
        self.findings = ordered_findings(bundle.record)
        """In the report's order. A page's address has the finding's place in the record."""
        places = {finding.id: n for n, finding in enumerate(bundle.record.findings)}
        self._pages = {finding.id: f"finding/{places[finding.id]}" for finding in self.findings}
        self.judgement, signed = Judgement(bundle.record), signatures_of(bundle)
        self.checks = [] if signed else find_checks(bundle)
        # Whoever opens a signed bundle is most likely not the one who decided.
        own = [] if signed else read_decisions(bundle)
        self.reviewer = own[-1].reviewer if own else ""
        self.record_digest = digest_file(bundle.path / RECORD)
        self.home = user_config_path("auditor", appauthor=False)
        # Two copies of one audit have the same record, and may be two people's reviews.
        copy = digest_bytes(self.record_digest.encode() + os.fsencode(bundle.path.resolve()))
        self.drafts = Drafts(self.home / "drafts" / f"{copy}.json")

    def asks_about(self, finding: Finding) -> bool:
        holds = any(finding.id in rule.findings for rule in self.record.rules)
        return holds or finding.is_open

    def state(self) -> State:
        digest = digest_file(self.bundle.path / DECISIONS)
        own = read_decisions(self.bundle)
        decisions, day = [*self.judgement.carried, *own], today()
        decided, reviewed = latest(decisions), reviewed_verdict(self.judgement, decisions, day)
        settled = {subject for subject, made in decided.items() if not made.has_run_out(day)}
        findings = self.record.findings
        waiting = {
            f.id for f in findings if self.asks_about(f) and f"finding {f.id}" not in settled
        }
        asked = {each.finding.id for each in questions(self.record, decisions, waiting)}
        open_pages = [page for id_, page in self._pages.items() if id_ in asked]
        # Deciding the findings settles `shortcuts`, unless it also lacks evidence.
        follow = {
            rule.id
            for rule in (self.judgement.once_reviewed if open_pages else [])
            if rule.check == "shortcuts" and rule.status == "pass"
        }
        open_pages += [
            f"rule/{position}"
            for position, rule in enumerate(reviewed.rules)
            if rule.status != "pass"
            and f"rule {rule.id}" not in settled
            and rule.id not in follow
            and not _answered_by_bias(rule, decided)
        ]
        carried = {
            earlier.decision.subject: earlier
            for earlier in inherited(self.record)
            if earlier.decision.subject not in latest(own)
        }
        release = Release(self.bundle, self.judgement, signatures_of(self.bundle))
        parts = {each.finding.id: each.parts for each in questions(self.record, decisions)}
        to_read = [page for id_, page in self._pages.items() if id_ in parts]
        to_read += [
            f"rule/{position}"
            for position, rule in enumerate(reviewed.rules)
            if rule.status != "pass" or f"rule {rule.id}" in decided
        ]
        names = self.bundle.names()
        return State(decided, carried, names, parts, reviewed, open_pages, to_read, digest, release)

    def page_after(self, page: str) -> str:
        """After a part that was decided by itself comes its question, if that still waits."""
        (kind, _, position), state = page.partition("/"), self.state()
        order = [*self._pages.values(), *(f"rule/{n}" for n in range(len(state.reviewed.rules)))]
        later = set(order[order.index(f"{kind}/{int(position)}") + 1 :])
        if state.release.signatures:
            return next((p for p in state.to_read if p in later), "sign")
        whole = self.record.findings[int(position)].part_of if kind == "finding" else None
        back = self._pages.get(whole or "")
        return next((p for p in state.open_pages if p == back or p in later), "sign")

    def earlier_decision(self, subject: str) -> PreviousDecision | None:
        earlier = self.record.previous.decisions if self.record.previous else []
        return next((made for made in earlier if made.decision.subject == subject), None)

    def why_lapsed(self, earlier: PreviousDecision, finding: Finding) -> str:
        return lapse(self.record, earlier, finding) or "it needs no decision now"

    def report(self) -> str | None:
        """The fullest report that the bundle still holds."""
        files = (self.bundle.path / name for name in (REPORT_HTML, RECORD_PDF))
        return next((file.name for file in files if file.is_file() and not file.is_symlink()), None)

    def question(self, page: str, state: State) -> Question:
        kind, _, position = page.partition("/")
        rule = state.reviewed.rules[int(position)] if kind == "rule" else None
        about = rule.id if rule else self.record.findings[int(position)].id
        subject = f"{kind} {about}"
        made, name = state.decided.get(subject), None if rule else state.names.get(about)
        recorded = {
            "reason": made.reason if made else "",
            "until": str(made.until or "") if made else "",
            "margin": as_typed(made.margin if made else None),
            "name": name.name if name else "",
        }
        parts = [] if rule else [part.id for part in state.parts.get(about, [])]
        typed = {} if state.release.signatures else self.drafts.of(page)
        return Question(
            about=about,
            subject=subject,
            made=made,
            recorded=recorded,
            form={"reviewer": self.reviewer} | recorded | typed,
            seen=digest_bytes(f"{made!r} {name!r} {parts} {rule and rule.sentence}".encode()),
            answered_by_bias=bool(rule and _answered_by_bias(rule, state.decided)),
            takes_margin=bool(rule) and not why_margin_is_refused(self.judgement, about),
        )

    def biases(self, state: State) -> list[str]:
        """The pages of the findings that are called a bias."""
        called = {made.finding for made in state.decided.values() if made.decision == "bias"}
        return [f"finding/{i}" for i, f in enumerate(self.record.findings) if f.id in called]

    def unsent(self, state: State) -> list[str]:
        """The pages with typed text that is in no decision, and so would not be signed."""
        pages = [f"finding/{position}" for position in range(len(self.record.findings))]
        pages += [f"rule/{position}" for position in range(len(state.reviewed.rules))]
        return [page for page in pages if self.question(page, state).unsent]

    def answer(self, page: str, form: Form, state: State) -> None:
        """Record a decision, a withdrawal or only a name, unless the page showed an older one."""
        self.refuse_if_replaced()
        if state.release.signatures:
            raise InputError("This audit has been signed, so its decisions can no longer change.")
        question = self.question(page, state)
        if form.get("seen") != question.seen:
            raise InputError(
                "Nothing was saved, because a decision or a name changed after you opened this "
                "page, perhaps in another tab. Read the page again. If your decision is still "
                "the same, press its button again."
            )
        self.reviewer = one_line(form.get("reviewer", ""), "your name")
        finding, rule = (question.about, None) if "finding" in page else (None, question.about)
        by: dict[str, Any] = {"reviewer": self.reviewer, "time": now().astimezone(datetime.UTC)}
        entries: list[Entry] = []
        # A name that is left as it was stays its giver's.
        name = tidy(form.get("name", question.recorded["name"]))
        if finding is not None and name != question.recorded["name"] and "withdraw" not in form:
            entries.append(FindingName(finding=finding, name=name, **by))
        if "withdraw" in form:
            entries.append(Withdrawal(finding=finding, rule=rule, withdrawn=True, **by))
        elif "only_name" not in form:
            entries.append(
                ReviewDecision(finding=finding, rule=rule, **self._decided(question, form), **by)
            )
        append_decisions(self.bundle, entries, state.digest)
        self.drafts.keep(page, form)
        used = ("reason", "until", "margin") if "decision" in form else ()
        self.drafts.forget(page, ("reviewer", *used, *(() if "withdraw" in form else ("name",))))

    def _decided(self, question: Question, form: Form) -> dict[str, Any]:
        """Refuse a form whose text says one thing and whose button another."""
        if question.answered_by_bias:
            raise InputError(
                "Nothing was saved. This rule cannot be decided while a finding is called a bias. "
                "To change that decision, open the finding's page."
            )
        if (choice := form.get("decision")) not in get_args(Choice):
            raise InputError(
                "No decision was saved yet. Choose one of the buttons below. Your text is kept."
            )
        reason, until = plain(form.get("reason", "")), plain(form.get("until", ""))
        last = question.made or self._last_withdrawn(question.subject)
        if last and last.decision != choice and plain(last.reason) == reason:
            raise InputError(
                "Nothing was saved: that reason was given for another decision. Write your reason "
                "for this one, then press its button again."
            )
        if choice != "accepted" and until not in ("", question.recorded["until"]):
            raise InputError(
                "Nothing was saved: you typed a last day, and only an accepted risk has one. "
                "Either accept the risk, or delete the date and press your button again."
            )
        margin = plain(form.get("margin", ""))
        if choice != "accepted" and margin not in ("", question.recorded["margin"]):
            raise InputError(
                "Nothing was saved: you typed a margin for pull requests, and only a waiver has "
                "one. Either waive the rule, or delete the margin and press your button again."
            )
        decided: dict[str, Any] = {"decision": choice, "reason": reason}
        if choice == "accepted":
            decided |= {"until": end_date(until, today()), "margin": typed_margin(margin)}
        return decided

    def _last_withdrawn(self, subject: str) -> ReviewDecision | None:
        entries = read_entries(self.bundle.path / DECISIONS)
        return latest(e for e in entries if isinstance(e, ReviewDecision)).get(subject)

    def refuse_if_replaced(self) -> None:
        if digest_file(self.bundle.path / RECORD) != self.record_digest:
            raise InputError(
                "The audit has changed since this page opened. Start the review again."
            )


def _answered_by_bias(rule: RuleResult, decided: dict[str, ReviewDecision]) -> bool:
    """To ask about this rule would be to ask again, and a waiver would undo the first answer."""
    biases = (made.finding is not None and made.decision == "bias" for made in decided.values())
    return rule.check == "shortcuts" and any(biases)
