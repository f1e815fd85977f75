"""The concepts that the search tries on every model."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from auditor.spec.schema import Spec
from auditor.spec.text import read_text


@dataclass(frozen=True)
class Term:
    word: str
    kind: str


@cache
def built_in_terms() -> tuple[Term, ...]:
    return tuple(parse_terms((files(__package__) / "vocabulary.txt").read_text(encoding="utf-8")))


def user_terms(spec: Spec) -> list[Term]:
    terms = [Term(normal_form(word), "user") for word in spec.search.vocabulary if word.strip()]
    if file := spec.search.vocabulary_file:
        terms += parse_terms(read_text(file))
    return terms


def parse_terms(text: str) -> list[Term]:
    terms: dict[str, Term] = {}
    kind = "user"
    for line in map(str.strip, text.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            kind = line[1:-1]
        elif not line.startswith("#"):
            for word in filter(None, map(normal_form, line.split(","))):
                terms.setdefault(word, Term(word, kind))
    return list(terms.values())


def normal_form(word: str) -> str:
    return " ".join(word.replace("_", " ").lower().split())
