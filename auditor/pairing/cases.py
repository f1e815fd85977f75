"""The annex's file of each case and its answers, with which a later model is compared."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from auditor.arrays import Bools, Floats, Ints
from auditor.errors import InputError
from auditor.pairing.boxes import Boxes, Images
from auditor.record.bundle import CASES, IMAGE_ROWS, Bundle
from auditor.record.performance import Case

AS_MEASURED = ""
"""The view of the data that is no recount."""
NO_ANSWER = -1
NAMES_ONLY = (
    "The earlier audit recorded its images only by name. That is not enough to match them, "
    "because the data, a file's name or a class has changed."
)
_ARRAYS = ("keys", "labels", "units", "near_copies", "captioned")
_LISTS = ("classes", "names", "words", "groups", "min_size", "case")
_PARTS = {"images": Images, "boxes": Boxes}


@dataclass(frozen=True)
class Answers:
    said: Ints
    probabilities: Floats | None = None
    """Cases by classes. None for hard labels, and where the table would be very large."""
    ranks: Ints | None = None
    """The same in order, also where probabilities round to 1."""

    def take(self, rows: Ints) -> "Answers":
        if self.probabilities is None or self.ranks is None:
            return Answers(self.said[rows])
        return Answers(self.said[rows], self.probabilities[rows], self.ranks[rows])

    def renumbered(self, before: list[str], now: list[str]) -> "Answers":
        """By position among other classes. Where those have a new one, there are no scores."""
        said = renumbered(self.said, before, now)
        if self.probabilities is None or self.ranks is None or not {*now} <= {*before}:
            return Answers(said)
        columns = [*map(before.index, now)]
        return Answers(said, self.probabilities[:, columns], self.ranks[:, columns])


def renumbered(said: Ints, before: list[str], now: list[str]) -> Ints:
    places = {name: position for position, name in enumerate(now)}
    return np.asarray(
        np.array([*(places.get(name, NO_ANSWER) for name in before), NO_ANSWER])[said]
    )


@dataclass(frozen=True)
class Cases:
    """Those of one problem. Labels and answers are positions in `classes`."""

    classes: list[str]
    keys: NDArray[np.bytes_]
    """Digests of each case's content."""
    names: list[str]
    labels: Ints
    units: Ints
    near_copies: Bools
    captioned: Bools
    answers: dict[str, Answers]
    """By view of the data."""
    min_size: int
    groups: dict[str, list[str | None]] = field(default_factory=dict)
    """By attribute or intersection."""
    trials: dict[str, Ints] = field(default_factory=dict)
    """By change to the pictures: the answer after it, or `NO_ANSWER` where it was not made."""
    words: list[str] | None = None
    """What the captions suggested to the search."""
    case: Case = "image"
    images: Images | None = None
    """With `boxes`, for a detector's objects."""
    boxes: Boxes | None = None
    image_groups: dict[str, Ints] = field(default_factory=dict)
    """By attribute of the `images`: each one's group as a number, or -1."""

    @property
    def is_one_sided(self) -> bool:
        """Then its cases give no figure but their own rate."""
        return self.case != "image"


def write_cases(folder: Path, problems: Mapping[str, Cases]) -> None:
    """NumPy's `.npz`, with a JSON index. The one problem of a whole audit has an empty name."""
    arrays: dict[str, Any] = {}
    places: dict[int, str] = {}  # Problems share some arrays.

    def kept(array: NDArray[Any] | None) -> str | None:
        if array is None:
            return None
        arrays[name := places.setdefault(id(array), str(len(arrays)))] = array
        return name

    index = {
        name: {key: getattr(own, key) for key in _LISTS}
        | {key: kept(getattr(own, key)) for key in _ARRAYS}
        | {"answers": {view: [*map(kept, vars(a).values())] for view, a in own.answers.items()}}
        | {"trials": {trial: kept(said) for trial, said in own.trials.items()}}
        | {"image_groups": {key: kept(groups) for key, groups in own.image_groups.items()}}
        | {k: [*map(kept, vars(part).values())] for k in _PARTS if (part := getattr(own, k))}
        for name, own in problems.items()
    }
    text = np.frombuffer(json.dumps(index).encode(), np.uint8)
    np.savez_compressed(folder / CASES, index=text, **arrays)


def read_cases(bundle: Bundle) -> dict[str, Cases]:
    """Empty where the annex is gone, or is from a release that kept no such file."""
    if not (file := bundle.path / CASES).is_file():
        return {}
    try:
        with np.load(file, allow_pickle=False) as stored:
            arrays = dict(stored)
            return {
                name: Cases(
                    **{key: own[key] for key in _LISTS if key in own},
                    **{key: arrays[own[key]] for key in _ARRAYS},
                    answers={
                        view: Answers(*(part and arrays[part] for part in parts))
                        for view, parts in own["answers"].items()
                    },
                    trials={trial: arrays[part] for trial, part in own["trials"].items()},
                    image_groups={
                        k: arrays[part] for k, part in own.get("image_groups", {}).items()
                    },
                    **{
                        k: kind(*(arrays[n] for n in own[k]))
                        for k, kind in _PARTS.items()
                        if k in own
                    },
                )
                for name, own in json.loads(arrays["index"].tobytes()).items()
            }
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{file} is damaged. Restore the bundle from a copy.") from error


@dataclass(frozen=True)
class EarlierAnswers:
    """What an earlier audit's annex holds."""

    problems: dict[str, Cases]
    data_digest: str
    by_name: dict[str, tuple[str, str]]
    """Each image's label and answer in words, which is all that an annex of 0.2.0 has."""
    keywords: dict[str, list[str]]
    """By class, from the record."""

    @classmethod
    def of(cls, bundle: Bundle) -> "EarlierAnswers":
        problems = read_cases(bundle)
        rows = bundle.image_rows() if not problems and (bundle.path / IMAGE_ROWS).is_file() else []
        by_name = {
            str(r["path"]): (str(r["label"] or ""), str(r["prediction"] or "")) for r in rows
        }
        named = bundle.record.classes
        keywords = {c.name: [k.word for k in c.keywords if not k.withheld] for c in named}
        return cls(problems, bundle.record.data.digest, by_name, keywords)

    @property
    def has_words(self) -> bool:
        """Whether captions were made."""
        return any(self.keywords.values()) or any(
            c.words is not None for c in self.problems.values()
        )

    def words(self, problem: str, classes: list[str]) -> list[str]:
        """Those that its captions suggested. The record has only the highest ranked."""
        if (own := self.problems.get(problem)) and own.words is not None:
            return own.words
        return [word for name in classes for word in self.keywords.get(name, ())]

    @property
    def is_gone(self) -> bool:
        return not (self.problems or self.by_name)

    def cases(self, problem: str, now: Cases, data_digest: str) -> Cases | None:
        """Names say which image is which only while the data is the same. Its digest covers
        neither the files' names nor the classes', so each name must still have its label."""
        if self.problems:
            return self.problems.get(problem)
        if data_digest != self.data_digest or not self.by_name.keys() >= {*now.names}:
            return None
        positions = {name: position for position, name in enumerate(now.classes)}

        def number(text: str) -> int:
            return int(f"|{problem}|" in f"|{text}|") if problem else positions.get(text, NO_ANSWER)

        labels, said = np.array([[*map(number, self.by_name[name])] for name in now.names]).T
        if len({*now.names}) < len(now.names) or not np.array_equal(labels, now.labels):
            return None
        return replace(now, answers={AS_MEASURED: Answers(said)}, trials={}, words=None)
