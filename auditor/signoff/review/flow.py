"""What the review page shows and does. It knows nothing of HTTP."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_config_path

from auditor.errors import InputError
from auditor.policy.carry_over import inherited, lapse
from auditor.record.bundle import DECISIONS, RECORD, Bundle
from auditor.record.decisions import Choice, Entry, FindingName, ReviewDecision
from auditor.record.digests import digest_file
from auditor.record.findings import Finding
from auditor.record.previous import PreviousDecision
from auditor.signoff import keys
from auditor.signoff.decisions import append_decisions, latest, now, read_decisions, today
from auditor.signoff.previous import with_inherited
from auditor.signoff.review.answers import find_checks
from auditor.signoff.reviewed_verdict import ReviewedVerdict, reviewed_verdict
from auditor.signoff.sign import Signed, sign_bundle
from auditor.signoff.text import one_line, slug, tidy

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
    reviewed: ReviewedVerdict
    open_pages: list[str]
    """The findings, then the rules, that wait for a decision."""
    digest: str


class Review:
    def __init__(self, bundle: Bundle, templates: Path | None = None) -> None:
        self.bundle, self.record, self._templates = bundle, bundle.record, templates
        self.checks = find_checks(bundle)
        self.reviewer = next((d.reviewer for d in reversed(read_decisions(bundle))), "")
        self.key_folder = user_config_path("auditor", appauthor=False) / "keys"
        known = sorted(self.key_folder.glob("*.key"), key=lambda file: file.stat().st_mtime)
        self.key_file = known[-1] if known else None
        self.signed: Signed | None = None
        self._record_digest = digest_file(bundle.path / RECORD)

    def asks_about(self, finding: Finding) -> bool:
        holds = any(finding.id in rule.findings for rule in self.record.rules)
        return holds or not (finding.expected or finding.status == "cleared")

    def state(self) -> State:
        digest = digest_file(self.bundle.path / DECISIONS)
        own = read_decisions(self.bundle)
        decisions, day = with_inherited(self.record, own), today()
        decided, reviewed = latest(decisions), reviewed_verdict(self.record, decisions, day)
        settled = {subject for subject, made in decided.items() if not made.has_run_out(day)}
        open_pages = [
            f"finding/{position}"
            for position, finding in enumerate(self.record.findings)
            if self.asks_about(finding) and f"finding {finding.id}" not in settled
        ]
        waiting_for_findings = bool(open_pages)
        open_pages += [
            f"rule/{position}"
            for position, rule in enumerate(reviewed.rules)
            if rule.status != "pass"
            and f"rule {rule.id}" not in settled
            and not (rule.check == "shortcuts" and waiting_for_findings)
        ]
        carried = {
            earlier.decision.subject: earlier
            for earlier in inherited(self.record)
            if earlier.decision.subject not in latest(own)
        }
        return State(decided, carried, self.bundle.names(), reviewed, open_pages, digest)

    def page_after(self, page: str) -> str:
        def order(name: str) -> tuple[str, int]:
            kind, _, position = name.partition("/")
            return kind, int(position)

        return next((p for p in self.state().open_pages if order(p) > order(page)), "sign")

    def earlier_decision(self, subject: str) -> PreviousDecision | None:
        earlier = self.record.previous.decisions if self.record.previous else []
        return next((made for made in earlier if made.decision.subject == subject), None)

    def why_lapsed(self, earlier: PreviousDecision, finding: Finding) -> str:
        return lapse(self.record, earlier, finding) or "it needs no decision now"

    def name(self, form: Form, finding: str) -> None:
        self._refuse_if_replaced()
        self.reviewer = one_line(form.get("reviewer", ""), "your name")
        append_decisions(self.bundle, self._new_name(form, finding))

    def _new_name(self, form: Form, finding: str | None) -> list[Entry]:
        """A name that is left as it was stays its giver's."""
        if finding is None or "name" not in form:
            return []
        name, given = tidy(form["name"]), self.bundle.names().get(finding)
        if name == (given.name if given else ""):
            return []
        time = now().astimezone(datetime.UTC)
        return [FindingName(finding=finding, name=name, reviewer=self.reviewer, time=time)]

    def decide(self, form: Form, *, finding: str | None = None, rule: str | None = None) -> None:
        self._refuse_if_replaced()
        choice = next((c for c in get_args(Choice) if c == form.get("decision")), None)
        if choice is None:
            raise InputError("Choose one of the buttons.")
        self.reviewer = one_line(form.get("reviewer", ""), "your name")
        decision = ReviewDecision(
            finding=finding,
            rule=rule,
            decision=choice,
            reason=form.get("reason", "").replace("\r\n", "\n").strip(),
            until=_end_date(form.get("until", "")) if choice == "accepted" else None,
            reviewer=self.reviewer,
            time=now().astimezone(datetime.UTC),
        )
        append_decisions(self.bundle, [*self._new_name(form, finding), decision])

    def make_key(self, form: Form) -> None:
        name = one_line(form.get("name", ""), "your name")
        if form.get("passphrase") != form.get("again"):
            raise InputError("The two passphrases differ. Type them again.")
        stem = slug(name) or "reviewer"
        prefix, number = self.key_folder / stem, 1
        while any(Path(f"{prefix}{suffix}").exists() for suffix in (".key", ".pub")):
            number += 1
            prefix = self.key_folder / f"{stem}-{number}"
        self.key_file, _ = keys.generate_key(name, prefix, form.get("passphrase", ""))
        self.reviewer = name

    def sign(self, form: Form) -> None:
        decisions: dict[str, Literal["approve", "reject"]] = {
            "approve": "approve",
            "reject": "reject",
        }
        if (decision := decisions.get(form.get("decision", ""))) is None:
            raise InputError("Choose to approve or to reject.")
        # Windows puts quotes around a path that is copied from its file manager.
        file = Path(one_line(form.get("key", ""), "your key file").strip('"')).expanduser()
        key = keys.load_signing_key(file, lambda: form.get("passphrase", ""))
        seen = {RECORD: self._record_digest, DECISIONS: form.get("seen", "")}
        self.signed = sign_bundle(
            self.bundle.path,
            key,
            role=form.get("role", ""),
            decision=decision,
            templates=self._templates,
            seen=seen,
        )
        self.key_file = file

    def _refuse_if_replaced(self) -> None:
        if digest_file(self.bundle.path / RECORD) != self._record_digest:
            raise InputError(
                "The audit has changed since this page opened. Start the review again."
            )


def _end_date(text: str) -> datetime.date:
    try:
        day = datetime.date.fromisoformat(text)
    except ValueError:
        raise InputError("Give the last day on which this risk is accepted.") from None
    if day < today():
        raise InputError(f"{day} has passed. Give a day that is still to come.")
    return day
