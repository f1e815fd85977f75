"""Folder names and labels to the model's classes: by name, and never by guessed order."""

import functools
import importlib.util
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from auditor.data.cells import plain_number
from auditor.spec.text import did_you_mean, listed, loose, quoted

_POSITION = re.compile(r" \(output \d+\)$")
_WORDNET_ID = re.compile(r"n\d{8}")


class UnknownLabelError(Exception):
    """The message says what is wrong and how to mend it. The caller adds the place."""


class ClassMatcher:
    def __init__(self, classes: list[str]) -> None:
        self._classes = classes
        self._bare = [_POSITION.sub("", name) for name in classes]
        self._exact = self._index(lambda index: {classes[index], self._bare[index]})
        self._loose = self._index(lambda index: {_form(classes[index]), _form(self._bare[index])})
        self._synonyms = self._index(lambda index: map(_form, self._names_of(index)))

    def position(self, label: str) -> int:
        """Return the output that the label means, or raise UnknownLabelError."""
        if not (found := self._matches(label)):
            raise UnknownLabelError(self._unknown(label))
        if len(found) > 1:
            outputs = " and ".join(f"output {n} ({quoted(self._bare[n])})" for n in found)
            raise UnknownLabelError(
                f"the class {quoted(label)} fits {outputs} of the model. Give the outputs "
                "distinct names in the spec's model.classes, and use those in the data."
            )
        return found[0]

    def find(self, label: str) -> int | None:
        """Return an output that the label fits, if there is one."""
        return next(iter(self._matches(label)), None)

    def _matches(self, label: str) -> list[int]:
        """The strictest kind of match decides."""
        found = self._exact.get(label) or self._loose.get(_form(label))
        if not found and _WORDNET_ID.fullmatch(label.lower()):
            found = self._by_wordnet_id(label.lower())
        if not found and "," in label and label in _lemmas().values():
            found = self._loose.get(_form(label.split(",")[0]))
        return found or self._synonyms.get(_form(label), [])

    def _index(self, names: Callable[[int], Iterable[str]]) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for position in range(len(self._classes)):
            for name in set(names(position)):
                index.setdefault(name, []).append(position)
        return index

    def _names_of(self, position: int) -> list[str]:
        name = self._bare[position]
        return (_lemmas().get(name, name) if _WORDNET_ID.fullmatch(name) else name).split(",")

    def _by_wordnet_id(self, synset: str) -> list[int]:
        names = [_form(name) for name in _lemmas().get(synset, "").split(",") if name]
        if not names:
            return []
        found = self._loose.get(_form(_lemmas()[synset])) or self._loose.get(names[0], [])
        # ImageNet has two cranes and two maillots. Where the name cannot choose, the usual place
        # of the id can, provided that the output there has one of the id's names.
        order = _imagenet_order()
        if len(self._classes) == len(order) and synset in order:
            own = _form(re.split(r",", self._bare[order[synset]])[0])
            if own in names or own.startswith(f"{names[0]} "):
                return [order[synset]]
        return found or sorted({n for name in names[1:] for n in self._loose.get(name, [])})

    def _unknown(self, label: str) -> str:
        if re.fullmatch(r"-?\d+(\.0+)?", label):
            codes = ", ".join(f"{n}: {name}" for n, name in enumerate(self._classes[:3]))
            hint = f" Say what each number means in data.values, as in {{label: {{{codes}}}}}."
        else:
            hint = did_you_mean(label, self._classes) or " Rename it, or map it in data.values."
        return (
            f"the class {quoted(label)} is unknown to the model, whose classes are "
            f"{listed(self._classes)}.{hint}"
        )


def _form(name: str) -> str:
    return loose(plain_number(name.strip()))


def _timm_table(name: str) -> list[str]:
    # Read as a file: importing timm would import torch.
    package = importlib.util.find_spec("timm")
    file = Path(package.origin or "").parent / "data" / "_info" / name if package else None
    return file.read_text(encoding="utf-8").splitlines() if file and file.is_file() else []


@functools.cache
def _lemmas() -> dict[str, str]:
    rows = (line.partition("\t") for line in _timm_table("imagenet_synset_to_lemma.txt"))
    return {synset: names for synset, _, names in rows}


@functools.cache
def _imagenet_order() -> dict[str, int]:
    return {synset: index for index, synset in enumerate(_timm_table("imagenet_synsets.txt"))}
