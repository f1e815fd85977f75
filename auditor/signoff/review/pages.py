"""The review's pages: an address and perhaps a form in, HTML or another address out."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, TypeVar

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import escape

from auditor.errors import AuditorError, InputError
from auditor.policy.carry_over import GROWTH
from auditor.record.base import Estimate
from auditor.record.stand_ins import reveal
from auditor.record.tasks import task_words
from auditor.report.boxes import detector_of
from auditor.report.cards import CARD_FILTERS
from auditor.report.intervals import INTERVAL_FILTERS
from auditor.report.states import STATE_FILTERS
from auditor.report.summary import source_warning
from auditor.report.tables import finding_numbers
from auditor.report.wording import FILTERS
from auditor.signoff.decisions import LONGEST_NAME, today
from auditor.signoff.previous import changes_since
from auditor.signoff.review.answers import Check
from auditor.signoff.review.figures import group_tables
from auditor.signoff.review.flow import Form, Review, State
from auditor.signoff.review.signing import Signing
from auditor.signoff.sign import Signed
from auditor.version import shipped_folder

T = TypeVar("T")
TEMPLATES = shipped_folder("templates") / "review"
_QUESTION = re.compile(r"(finding|rule)/\d{1,8}")


class NoSuchPageError(Exception):
    pass


@dataclass(frozen=True)
class Page:
    html: str
    refused: bool = False
    last: bool = False
    """The server stops after sending it."""


@dataclass(frozen=True)
class Redirect:
    page: str


@dataclass(frozen=True)
class Saved:
    """What a form has just put on disk."""

    what: Literal["decision", "withdrawal", "name", "picture", "key"]
    page: str
    """The form's own."""


class Pages:
    def __init__(
        self,
        review: Review,
        *,
        root: str,
        nonce: str,
        on_signed: Callable[[Signed], None] | None = None,
    ) -> None:
        self.review, self.signing, self._on_signed = review, Signing(review), on_signed
        self._values = review.bundle.private_values
        self._errors: dict[str, str] = {}
        """By page, until it is next shown."""
        self._saved: dict[str, Saved] = {}
        """By the page that confirms it, until that is next shown."""
        self._opened: set[str] = set()
        self._environment = Environment(
            loader=FileSystemLoader([TEMPLATES, TEMPLATES.parent]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters.update(
            FILTERS | STATE_FILTERS | CARD_FILTERS | INTERVAL_FILTERS, points=_points
        )
        self._environment.globals.update(
            root=root,
            nonce=nonce,
            review=review,
            signing=self.signing,
            record=review.record,
            numbers=finding_numbers(review.record),
            longest=LONGEST_NAME,
            growth=GROWTH,
            source_warning=source_warning(review.record),
            task=task_words(review.record.model),
            detector=detector_of(review.record),
        )

    def show(self, page: str) -> Page | Redirect:
        review, state = self.review, self.review.state()
        context: dict[str, object] = {"changes": changes_since(review.record), "today": today()}
        match page.split("/"):
            case [""]:
                template = "start"
            case ["finding", position]:
                finding = _item(review.record.findings, position)
                evidence = review.bundle.evidence
                template = "finding"
                context["question"] = review.question(page, state)
                context |= {
                    "finding": finding,
                    "pictures": evidence.findings if evidence else {},
                    "next": review.page_after(f"finding/{int(position)}"),
                }
            case ["rule", position]:
                rule = _item(state.reviewed.rules, position)
                template = "rule"
                context["question"] = review.question(page, state)
                context |= {
                    "rule": rule,
                    "tables": group_tables(review.record, rule.id),
                    "next": review.page_after(f"rule/{int(position)}"),
                }
            case ["check", number, *place] if len(place) <= 1:
                template = "check"
                context |= _check_context(_item(review.checks, number), number, place)
            case ["sign"]:
                template = "sign"
                context["form"] = self.signing.form(state)
                context["unread"] = [p for p in state.to_read if p not in self._opened]
                context["key_error"] = self._errors.pop("key", None)
            case ["confirm"] if intent := self.signing.intent():
                template = "confirm"
                context["intent"] = intent
            case ["confirm"]:
                return Redirect("done" if self.signing.signed else "sign")
            case ["done"] if state.release.signatures:
                template = "done"
            case ["done"]:
                return Redirect("sign")
            case _:
                raise NoSuchPageError
        error = self._errors.pop(page, None)
        self._opened.add(page)
        saved = self._saved.pop(page, None)
        context |= {"page": page, "state": state, "error": error, "saved": saved}
        return Page(
            self._render(template, context), refused=bool(error or context.get("key_error"))
        )

    def submit(self, page: str, form: Form) -> Page | Redirect:
        """A refusal is a redirect too, so that Back and Reload never send a form again."""
        if page.startswith("draft/"):
            self._keep(page.removeprefix("draft/"), form)
            return Page("")
        if page == "stop":
            return Page(self._render("stopped", {"error": None, "state": self._state()}), last=True)
        try:
            return Redirect(self._submit(page, form))
        except (AuditorError, OSError) as error:
            if page == "confirm" and not self.signing.intent():
                page = "sign"
            self._errors[page] = str(error)
            page = "sign" if page == "key" else page
            with suppress(OSError):
                self._keep(page, form)
            return Redirect(f"{page}#problem")

    def problem(self, message: str) -> Page:
        return Page(self._render("problem", {"error": message}), refused=True)

    def _state(self) -> State | None:
        """A damaged bundle must not keep the server from stopping."""
        with suppress(AuditorError, OSError):
            return self.review.state()
        return None

    def _keep(self, page: str, form: Form) -> None:
        if page == "sign" or (_QUESTION.fullmatch(page) and not self.review.bundle.signed):
            self.review.drafts.keep(page, form)

    def _submit(self, page: str, form: Form) -> str:
        """Act on a form, and return the page to show next."""
        review = self.review
        match page.split("/"):
            case ["finding" | "rule" as kind, position]:
                state = review.state()
                _item(
                    review.record.findings if kind == "finding" else state.reviewed.rules, position
                )
                review.answer(page, form, state)
                if "decision" in form:
                    return self._confirming(review.page_after(page), Saved("decision", page))
                saved = Saved("withdrawal" if "withdraw" in form else "name", page)
                return self._confirming(f"{page}#answer", saved)
            case ["check", number, position]:
                check, answer = _item(review.checks, number), form.get("answer")
                if answer is None or (answer and answer not in check.choices):
                    raise InputError("Choose one of the buttons.")
                if _item(check.answers(), position) not in (form.get("seen", ""), answer):
                    raise InputError(
                        "Nothing was saved, because this picture already has an answer from "
                        "another tab. That answer is marked below. To replace it, answer again."
                    )
                check.table.save(_item(check.pictures, position).name, check.column, answer)
                following = f"check/{int(number)}/{int(position) + 1}"
                return self._confirming(following, Saved("picture", page))
            case ["key"]:
                self.signing.make_key(form)
                return self._confirming("sign#sign", Saved("key", page))
            case ["sign"]:
                self.signing.prepare(form)
                return "confirm"
            case ["confirm"] if "cancel" in form:
                self.signing.cancel()
                return "sign"
            case ["confirm"]:
                signed = self.signing.confirm(form)
                if self._on_signed:
                    self._on_signed(signed)
                return "done"
        raise NoSuchPageError

    def _confirming(self, address: str, saved: Saved) -> str:
        self._saved[address.partition("#")[0]] = saved
        return address

    def _render(self, template: str, context: dict[str, object]) -> str:
        html = self._environment.get_template(f"{template}.html").render(context)
        return reveal(html, self._values, escape)


def _check_context(check: Check, number: str, place: list[str]) -> dict[str, object]:
    answers = check.answers()
    resume = max((i + 1 for i, answer in enumerate(answers) if answer), default=0)
    position = _item(range(len(answers) + 1), place[0]) if place else resume
    return {"check": check, "number": int(number), "position": position, "answers": answers}


def _item(items: Sequence[T], position: str) -> T:
    if not (position.isdecimal() and len(position) < 9 and int(position) < len(items)):
        raise NoSuchPageError
    return items[int(position)]


def _points(estimate: Estimate) -> str:
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return "not measured"
    value, low, high = (round(100 * x) for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} points (95% interval {low} to {high})"
