"""The concepts that the search tries on every model."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from auditor.errors import InputError
from auditor.spec.schema import Spec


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
        content = file.read_bytes()
        try:
            is_utf16 = content[:2] in (b"\xff\xfe", b"\xfe\xff")
            terms += parse_terms(content.decode("utf-16" if is_utf16 else "utf-8-sig"))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{file}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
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
