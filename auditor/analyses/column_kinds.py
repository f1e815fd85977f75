"""Tells, from its name and its values, a column that the search must not try.

Leaving a column out can hide a confound, so each test asks for plain evidence. That a column is
tied to the class is none: so is a hospital that gave all the images of one class.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from auditor.analyses.words import stem
from auditor.data.tables import has_image_suffix, parse_number

_NEARLY_ALL = 0.95
_HANDFUL = 5
_SENTENCE_WORDS = 4
_LONGEST_VALUE = 100


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CODE = _set("id ids uid uuid guid idx index no nr num number code key ref")
_FILLER = _CODE | _set("name names is has of the text str int type value")
_LABEL = _set(
    "label labels class classes classification subclass superclass category subcategory target y "
    "truth gt diagnosis diagnoses dx finding findings pathology disease defect species breed "
    "synset wnid"
)
_LABEL_FILLER = _FILLER | _set(
    "fine coarse sub super true ground original orig raw encoded binary final onehot one hot"
)
_NOTHING = re.compile(r"no\b.*|non\b.*|not\b.*|none|normal|healthy|negative|ok|good|0")
_GENERIC = _set("yes no true false positive negative other")
_OUTPUT = _set(
    "pred preds predicted prediction predictions prob probs proba probability probabilities "
    "logit logits softmax argmax yhat misclassified confidence"
)
_MAYBE_OUTPUT = _set(
    "p hat score scores conf correct incorrect wrong error loss entropy output outputs answer top"
)
_OUTPUT_FILLER = _FILLER | _LABEL | _set("model max was true")
_SPLIT = _set("split partition fold kfold")
_PARTS = _set("train training val valid validation dev test testing holdout audit eval")
_PERSON = _set("patient person participant user identity customer employee mrn ssn pid accession")
_EVENT = _set("subject study series case exam visit encounter admission lesion session record")
_ROW = _CODE | _set("image img file row sample unnamed sop instance serial hash md sha checksum")
_NAME = _set("name names first last full given family middle surname forename nickname username")
_CONTACT = _set("email phone telephone address postcode zip zipcode gps latitude longitude lat lon")
_ROLE = _set(
    "author owner artist photographer creator operator technician radiologist sonographer "
    "physician doctor annotator reader reviewer inspector labeller labeler by"
)
_DATE = _set("date datetime timestamp day dob birthday birthdate taken acquired created born")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = re.compile(
    r"\d{4}([-/.:])\d\d?\1\d\d?(?!\d)|\d\d?([-/.])\d\d?\2(?:19|20)\d\d\b|\d\d?([-/])\d\d?\3\d\d\b"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:\d{6})?(?!\d)"
    rf"|\d\d?(?:st|nd|rd|th|\.)?[ -]?{_MONTH},?[ -]?\d\d|{_MONTH}\.? \d\d?,? \d{{4}}",
    re.IGNORECASE,
)
_PATH = re.compile(r"\w+://|[A-Za-z]:[\\/]|[.~]{0,2}[\\/]\w|.*[\\/].*\.[A-Za-z]\w{1,3}$")
_PRIVATE = re.compile(r"\S+@\S+\.\w+|[A-Za-z' -]{2,}\^[A-Za-z]{2}.*|\d+(?:\.\d+){5,}")


class Column:
    def __init__(
        self, name: str, cells: Sequence[str | None], labels: Iterable[int], classes: Sequence[str]
    ) -> None:
        self._words = [word for word in _words(name) if not word.isdigit()]
        self._all_words, self._classes = _words(name), classes
        pairs = zip(cells, labels, strict=True)
        self._pairs = Counter((cell, label) for cell, label in pairs if cell is not None)
        self._counts = Counter(cell for cell in cells if cell is not None)

    @property
    def holds_codes(self) -> bool:
        """Whether its numbers, as those of `site_id`, measure nothing."""
        return bool(self._words) and self._words[-1] in _CODE - {"index", "number", "num"}

    def why_not_tried(self) -> str | None:
        reasons = (
            (lambda: not self._counts, "It has no values."),
            (lambda: len(self._counts) == 1, "It has only one value."),
            (self._is_split, "It says which images are for training and which for testing."),
            (self._is_output, "It holds a model's outputs."),
            (self._restates_label, "It restates the label."),
            (self._holds_paths, "It holds paths or links."),
            (self._holds_days, "It holds dates, which can identify a person."),
            (self._is_personal, "It holds people's names or whereabouts."),
            (self._is_identifier, "It is an identifier."),
            (self._is_free_text, "It holds free text."),
        )
        return next((reason for applies, reason in reasons if applies()), None)

    def _share(self, test: Callable[[str], object]) -> float:
        return sum(n for value, n in self._counts.items() if test(value)) / self._counts.total()

    def _is_named(self, by: frozenset[str], beside: frozenset[str]) -> bool:
        return not by.isdisjoint(self._words) and set(self._words) <= by | beside

    def _is_split(self) -> bool:
        if self._is_named(_SPLIT, _FILLER | {"cv"}) and self._share(str.isdigit) == 1:
            return True
        return self._share(lambda value: value.lower() in _PARTS) == 1

    def _names_a_class(self, beside: frozenset[str]) -> bool:
        """As `is_cat` does, or `defect` where a class is `defective`."""
        own = _stems(word for word in self._all_words if word not in beside)
        return bool(own) and own in self._class_stems

    @property
    def _class_stems(self) -> set[tuple[str, ...]]:
        return {_stems(_words(name)) for name in self._classes}

    def _is_output(self) -> bool:
        either = _OUTPUT | _MAYBE_OUTPUT
        if self._is_named(either, _OUTPUT_FILLER) or _OUTPUT.intersection(self._words[-1:]):
            return True
        is_graded = self._share(lambda value: (parse_number(value) or 0) % 1) > 0
        if either.isdisjoint(self._words):
            return is_graded and self._names_a_class(frozenset())
        classes = {name.casefold() for name in self._classes} - _GENERIC
        return self._names_a_class(either | _OUTPUT_FILLER) or (
            not _OUTPUT.isdisjoint(self._words)
            and (is_graded or self._share(lambda value: value.casefold() in classes) == 1)
        )

    def _restates_label(self) -> bool:
        pairs = self._pairs
        if not (_decides(pairs) or _decides(Counter({p[::-1]: n for p, n in pairs.items()}))):
            return False
        if self._is_named(_LABEL, _LABEL_FILLER) or self._names_a_class(_LABEL_FILLER | _LABEL):
            return True
        # Otherwise its values must name their class, or say that there is nothing to name.
        named = sum(n for (v, label), n in pairs.items() if _is_kind_of(v, self._classes[label]))
        empty = sum(
            n
            for (value, label), n in pairs.items()
            if _NOTHING.fullmatch(value.lower()) and not _is_kind_of(value, self._classes[label])
        )
        return named > 0 and named + empty >= _NEARLY_ALL * pairs.total()

    def _holds_paths(self) -> bool:
        def is_path(value: str) -> object:
            return _PATH.match(value) or (has_image_suffix(value) and not value.startswith("."))

        return self._share(is_path) > 1 / 2

    def _holds_days(self) -> bool:
        if self._share(_DAY.match) > 1 / 2:
            return True
        # Spreadsheets and databases also store a day as a plain number.
        is_long_number = self._share(lambda value: (parse_number(value) or 0) > 10_000) > 1 / 2
        is_dated = not _DATE.isdisjoint(self._words) or self._words[-1:] in (["time"], ["at"])
        return is_dated and is_long_number

    def _is_personal(self) -> bool:
        if self._is_named(_NAME, _PERSON | _EVENT) or self._is_named(_CONTACT, _FILLER | _PERSON):
            return True
        has_role = bool(_ROLE.intersection([w for w in self._words if w not in _NAME][-1:]))
        # `A` or `reader 2` names nobody, and who took the images can be a confound.
        is_anonymous = self._share(
            lambda v: len(v) == 1 or v.lower() in _GENERIC or re.fullmatch(r"\w*\W?\d{1,3}", v)
        )
        return has_role and is_anonymous < 1

    def _is_identifier(self) -> bool:
        if self._share(_PRIVATE.fullmatch) > 1 / 2:
            return True
        if "serial" in self._words:  # A few machines are where the images come from.
            return len(self._counts) > _HANDFUL
        if self._is_named(_PERSON, _ROW | _EVENT):
            return True
        if self._is_named(_EVENT | _ROW, frozenset()):
            # A bare `study` with two values is where the images come from.
            is_coded = not _EVENT.isdisjoint(self._words) and not _ROW.isdisjoint(self._words)
            return is_coded or len(self._counts) > _HANDFUL
        if max(self._counts.values()) > 1 or self._share(str.isdecimal) < 1:
            return False
        numbers = [parse_number(value) or 0 for value in self._counts]
        return max(numbers) - min(numbers) < _HANDFUL * len(numbers)  # It counts the rows.

    def _is_free_text(self) -> bool:
        """A sentence that many rows share, such as a protocol's name, is a value like another."""
        sentences = [v for v in self._counts if len(v.split()) >= _SENTENCE_WORDS]
        once = sum(self._counts[value] == 1 for value in sentences)
        is_long = self._share(lambda value: len(value) > _LONGEST_VALUE) > 1 / 2
        return is_long or once > max(_HANDFUL, len(self._counts) / 2)


def _words(text: str) -> list[str]:
    """`PatientID` has two, and so has `top1`."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def _stems(words: Iterable[str]) -> tuple[str, ...]:
    return tuple(map(stem, words))


def _is_kind_of(value: str, name: str) -> bool:
    """As `viral pneumonia` and `Edema|Pneumonia` are of `pneumonia`, but not `pneumonia ward`."""
    own = _words(name)
    if not own or name.lower() in _GENERIC or name.isdigit():
        return False
    return any(_words(part)[-len(own) :] == own for part in [value, *re.split(r"[|;,+/]", value)])


def _decides(pairs: "Counter[tuple[str, int]] | Counter[tuple[int, str]]") -> bool:
    """Whether the first of a pair tells the second, but for a few slips."""
    commonest: dict[object, int] = defaultdict(int)
    for (first, _), count in pairs.items():
        commonest[first] = max(commonest[first], count)
    return sum(commonest.values()) >= _NEARLY_ALL * pairs.total()
