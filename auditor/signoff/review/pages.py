"""The review's pages: an address and perhaps a form in, HTML or another address out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from auditor.errors import AuditorError, InputError
from auditor.policy.carry_over import GROWTH
from auditor.record.base import Estimate
from auditor.report.findings import called, side_titles
from auditor.signoff import keys
from auditor.signoff.decisions import LONGEST_NAME, today
from auditor.signoff.previous import changes_since
from auditor.signoff.review.answers import Check
from auditor.signoff.review.flow import Form, Review
from auditor.version import shipped_folder

T = TypeVar("T")
TEMPLATES = shipped_folder("templates") / "review"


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


class Pages:
    def __init__(self, review: Review, *, root: str, nonce: str) -> None:
        self.review = review
        self._environment = Environment(
            loader=FileSystemLoader(TEMPLATES),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters.update(
            points=_points, percent=_percent, called=called, sides=side_titles
        )
        self._environment.globals.update(
            root=root,
            nonce=nonce,
            review=review,
            record=review.record,
            longest=LONGEST_NAME,
            growth=GROWTH,
        )

    def show(self, page: str, form: Form | None = None, error: str | None = None) -> Page:
        review, state = self.review, self.review.state()
        context: dict[str, object] = {"changes": changes_since(review.record), "today": today()}
        match page.split("/"):
            case [""]:
                template = "start"
            case ["finding", position]:
                finding = _item(review.record.findings, position)
                evidence = review.bundle.evidence
                template = "finding"
                context |= {
                    "finding": finding,
                    "subject": f"finding {finding.id}",
                    "pictures": evidence.findings.get(finding.id) if evidence else None,
                    "next": review.page_after(f"finding/{int(position)}"),
                }
            case ["rule", position]:
                rule = _item(state.reviewed.rules, position)
                template = "rule"
                context |= {
                    "rule": rule,
                    "subject": f"rule {rule.id}",
                    "next": review.page_after(f"rule/{int(position)}"),
                }
            case ["check", number, *place] if len(place) <= 1:
                template = "check"
                context |= _check_context(_item(review.checks, number), number, place)
            case ["sign"]:
                template = "sign"
            case _:
                raise NoSuchPageError
        context |= {"page": page, "state": state, "form": form or {}, "error": error}
        return Page(self._render(template, context), refused=error is not None)

    def submit(self, page: str, form: Form) -> Page | Redirect:
        try:
            return self._submit(page, form)
        except (AuditorError, OSError) as error:
            kept = {name: form[name] for name in form if name not in {"passphrase", "again"}}
            return self.show("sign" if page == "key" else page, kept, str(error))

    def problem(self, message: str) -> Page:
        return Page(self._render("problem", {"error": message}), refused=True)

    def _submit(self, page: str, form: Form) -> Page | Redirect:
        review = self.review
        match page.split("/"):
            case ["finding", position] if "only_name" in form:
                review.name(form, _item(review.record.findings, position).id)
                return Redirect(f"finding/{int(position)}")
            case ["finding", position]:
                review.decide(form, finding=_item(review.record.findings, position).id)
            case ["rule", position]:
                review.decide(form, rule=_item(review.state().reviewed.rules, position).id)
            case ["check", number, position]:
                check, answer = _item(review.checks, number), form.get("answer")
                if answer is None or (answer and answer not in check.choices):
                    raise InputError("Choose one of the buttons.")
                check.table.save(_item(check.pictures, position).name, check.column, answer)
                return Redirect(f"check/{int(number)}/{int(position) + 1}")
            case ["key"]:
                review.make_key(form)
                return Redirect("sign#sign")
            case ["sign"]:
                review.sign(form)
                return self._last_page()
            case ["stop"]:
                return self._last_page()
            case _:
                raise NoSuchPageError
        return Redirect(review.page_after(page))

    def _last_page(self) -> Page:
        context: dict[str, object] = {"error": None}
        if self.review.signed and self.review.key_file:
            key = keys.parse_public_key(self.review.signed.claim.public_key, "the key").key
            file = self.review.key_file.with_suffix(".pub")
            context |= {"fingerprint": keys.fingerprint(key), "public": file.is_file() and file}
        return Page(self._render("done", context), last=True)

    def _render(self, template: str, context: dict[str, object]) -> str:
        return self._environment.get_template(f"{template}.html").render(context)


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


def _percent(rate: float | None) -> str:
    return "no figure" if rate is None else f"{rate:.0%}"
