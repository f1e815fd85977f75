"""What a cell that lists names, such as `Edema|Effusion`, says of each label."""

import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache

from auditor.data.cells import NO_LABEL, decode_value, mark_of, says_no_label, without_blanks
from auditor.data.dataset import UNKNOWN
from auditor.errors import InputError
from auditor.spec.text import loose, quoted
from auditor.tasks.truth.class_names import ClassMatcher

_DOUBT = re.compile(
    r"\?|\b(uncertain|unsure|maybe|possibl[ey]|probabl[ey]|likely|suspected|questionable"
    r"|pending|not (yet )?(\w+ed|read))\b",
    re.I,
)
_DENIAL = re.compile(r"^(no|not|non|without)[ _-]", re.I)
_SEPARATORS = r"[|;,+/\n]"
_SLIP, _SHORTEST_SLIP = 0.88, 5


@dataclass
class Cell:
    marks: dict[int, int] = field(default_factory=dict)
    """By position, what it says of each label that it names."""
    rest: int | None = None
    """What it says of the labels that it does not name, if anything."""
    others: list[str] = field(default_factory=list)
    """Names that fit no label of the model."""
    meanings: dict[str, str] = field(default_factory=dict)
    """Of each other part of its text."""


class NameReader:
    def __init__(self, labels: list[str], codes: dict[str, str]) -> None:
        self._labels, self._codes, self._matcher = labels, codes, ClassMatcher(labels)
        self.position = cache(self._position)
        self.read = cache(self._read)

    def is_declared(self, name: str) -> bool:
        return name in self._codes.values()

    def is_known(self, part: str) -> bool:
        """Whether it has only the spec's words and this reader's, so that it can name nobody."""
        plain = _DENIAL.sub("", _DOUBT.sub("", part).strip(" ()_-:[]{}'\""))
        return (
            without_blanks([plain]) == [None]
            or self._is_whole(part)
            or self._is_whole(plain)
            or self.is_declared(part)
            or says_no_label(part)
            or mark_of(plain) is not None
        )

    def _position(self, name: str) -> int | None:
        return self._matcher.find(decode_value(name, self._codes))

    def _read(self, text: str) -> Cell:
        if self.position(text) is None and without_blanks([text]) == [None]:
            return Cell(rest=UNKNOWN, meanings={text: "unknown"})
        cell = Cell()
        for part in self._split(text):
            self._add(cell, part)
        if not cell.meanings and not cell.others:
            return Cell(rest=0, meanings={text: NO_LABEL})
        return cell

    def _add(self, cell: Cell, part: str) -> None:
        name = decode_value(part, self._codes)
        plain = _DOUBT.sub("", name).strip(" ()_-:")
        if (position := self.position(part)) is not None:
            cell.marks[position], cell.meanings[part] = 1, self._labels[position]
        elif says_no_label(name):
            cell.rest, cell.meanings[part] = cell.rest or 0, NO_LABEL
        elif mark_of(name) == UNKNOWN or not plain:
            cell.rest, cell.meanings[part] = UNKNOWN, "unknown"
        elif (position := self.position(_DENIAL.sub("", name))) is not None:
            cell.marks.setdefault(position, 0)
            cell.meanings[part] = f"{self._labels[position]} is absent"
        elif _DOUBT.search(name) and (held := self._held(plain)):
            cell.marks |= {n: cell.marks.get(n) or UNKNOWN for n in held}
            cell.meanings[part] = f"unknown: {', '.join(sorted(self._labels[n] for n in held))}"
        else:
            self._refuse_lookalike(plain)
            cell.others.append(plain)

    def _held(self, name: str) -> set[int]:
        """The labels that stand in this text as whole words."""
        words = re.findall(r"[^\W_]+", name)[:50]
        ends = range(len(words) + 1)
        runs = {" ".join(words[start:end]) for end in ends for start in range(end)}
        return {n for run in {name, *runs} if (n := self.position(run)) is not None}

    def _split(self, text: str) -> list[str]:
        """A name may hold a comma or a space, so the text is cut only as far as it must be."""
        for separators in (None, r"[|;\n]", _SEPARATORS):
            parts = re.split(separators, text) if separators else [text]
            parts = [name for part in parts if (name := part.strip(" []{}'\""))]
            left = [name for name in parts if not self._is_whole(name)]
            if not any(re.search(_SEPARATORS, name) for name in left):
                break
        return [word for name in parts for word in self._by_spaces(name)]

    def _is_whole(self, name: str) -> bool:
        return self.position(name) is not None or decode_value(name, self._codes) != name

    def _by_spaces(self, name: str) -> list[str]:
        if self._is_whole(name) or says_no_label(name):
            return [name]
        if re.search("['\"] ['\"]", name):  # As NumPy prints a list.
            return re.split(r"['\"]\s+['\"]", name)
        words = name.split()
        # A word of doubt or denial may be about any of its neighbours.
        if any(_DENIAL.match(f"{word} ") or word == "?" for word in words):
            return [name]
        if _DOUBT.search(name.replace("?", "")):
            return [name]
        # Any other word may be a label of the data set, or turn its neighbour round: `resolved`.
        return words if all(self._is_whole(word.strip("(?)")) for word in words) else [name]

    def _refuse_lookalike(self, name: str) -> None:
        """Passed over, `old effusion` or a misspelt label would count as absent."""
        if self.is_declared(name):
            return
        if self._held(name):
            raise InputError(
                f"{quoted(name)} is not a label of the model, but holds one. Say which label it "
                "is in data.values, or map it to `other`. Join several labels with `|`. If "
                "spaces join them, map each word that the model lacks to `other`."
            )
        forms = {loose(label): label for label in self._labels}
        close = get_close_matches(loose(name), forms, n=1, cutoff=_SLIP)
        if close and len(name) >= _SHORTEST_SLIP:
            raise InputError(
                f"the model has no label {quoted(name)}. Did you mean {quoted(forms[close[0]])}? "
                "Correct it, or map it in data.values: to that label, or else to `other`."
            )
