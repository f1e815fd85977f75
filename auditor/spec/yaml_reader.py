"""A YAML file to any pydantic model. The model's types say what each piece of text means."""

import datetime
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from types import NoneType
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from auditor.errors import InputError
from auditor.spec.dates import iso_date
from auditor.spec.messages import (
    LISTS,
    is_model,
    keys_of,
    options_of,
    origin_of,
    plain_message,
    shape_of,
    unknown_key_message,
)
from auditor.spec.text import absolute_path, did_you_mean, listed, loose, nearest, quoted
from auditor.spec.yaml_tree import Node, read_tree

T = TypeVar("T")
Keys = tuple[str | int, ...]

_MAX_LISTED = 50
_NUMBER = re.compile(r"([+-]?(?:\d{1,20}(?:[.,]\d{0,40})?|\.\d{1,40})(?:[eE][+-]?\d{1,2})?)\s*(%?)")


def read_yaml_as(path: Path, model_type: type[T]) -> T:
    """Return the file as `model_type`, or raise InputError with every problem and its line.

    Paths come back absolute, and are read as relative to the file.
    """
    tree, repeats = read_tree(Path(path))
    return Reading(tree, model_type, repeats).result()


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one InputError that lists them all, if there are any."""
    if len(problems) == 1:
        raise InputError(problems[0])
    if problems:
        lines = [f"{len(problems)} problems:", *(f"  {text}" for text in problems[:_MAX_LISTED])]
        if len(problems) > _MAX_LISTED:
            lines.append(f"  and {len(problems) - _MAX_LISTED:,} more.")
        raise InputError("\n".join(lines))


class Reading(Generic[T]):
    """One tree read as one type: its problems, and where each value and path was written."""

    def __init__(self, tree: Node, model_type: type[T], problems: Sequence[str] = ()) -> None:
        self.nodes: dict[Keys, Node] = {}
        self.paths: dict[Keys, Path] = {}
        self._problems = [(0, text) for text in problems]
        self._explained: set[Keys] = set()
        self._around_explained: set[Keys] = set()
        self.value: T | None = None
        data = self._convert(tree, model_type, ())
        try:
            self.value = TypeAdapter(model_type).validate_python(data)
        except ValidationError as error:
            for detail in error.errors():
                self._translate(detail)

    def result(self) -> T:
        raise_problems([text for _, text in sorted(self._problems, key=lambda item: item[0])])
        assert self.value is not None
        return self.value

    def complain(self, keys: Keys, message: str) -> None:
        node = next(
            self.nodes[keys[:n]] for n in range(len(keys), -1, -1) if keys[:n] in self.nodes
        )
        dotted = f" ({'.'.join(str(key)[:80] for key in keys)})" if keys else ""
        self._problems.append((node.line, f"{node.place}{dotted}: {message}"))
        self._excuse(keys)
        if len(self._problems) > _MAX_LISTED:  # This is some other file, and reading on is slow.
            first = [text for _, text in self._problems[:_MAX_LISTED]]
            raise InputError("\n  ".join([f"The first {_MAX_LISTED} problems:", *first]))

    def _excuse(self, keys: Keys) -> None:
        """Keep pydantic from reporting what follows from a problem that is listed already."""
        self._explained.add(keys)
        self._around_explained.update(keys[:n] for n in range(len(keys)))

    def _convert(self, node: Node, annotation: Any, keys: Keys) -> Any:
        self.nodes[keys] = node
        options = options_of(annotation)
        if node.is_null and (NoneType in options or Any in options):
            return None
        if isinstance(node.value, dict):
            return self._mapping(node.value, options, keys)
        lists = [option for option in options if origin_of(option) in LISTS]
        if isinstance(node.value, list):
            if not lists and Any not in options:
                return self._wrong_shape("a list", options, keys)
            return self._items(node.value, lists[0] if lists else list, keys)
        if node.plain and not node.value:
            self.complain(keys, "has no value. Give one, or quote text that holds a comma.")
            return None
        if scalars := [option for option in options if shape_of(option) == "a single value"]:
            return self._scalar(node.value, scalars, keys)
        if lists:
            parts = node.value.split(",") if node.plain else [node.value]
            items = [Node(part.strip(), node.file, node.line, node.plain) for part in parts]
            return self._items(items, lists[0], keys)
        return self._wrong_shape(quoted(node.value), options, keys)

    def _items(self, items: list[Node], annotation: Any, keys: Keys) -> list[Any]:
        types = [arg for arg in get_args(annotation) if arg is not Ellipsis] or [Any]
        return [
            self._convert(item, types[min(index, len(types) - 1)], (*keys, index))
            for index, item in enumerate(items)
        ]

    def _mapping(self, entries: dict[str, Node], options: list[Any], keys: Keys) -> Any:
        if models := [option for option in options if is_model(option)]:
            model = self._choose(models, entries, keys)
            return self._fields(entries, model, keys) if model else None
        for option in options:
            if option is Any or origin_of(option) in (dict, Mapping):
                value_type = (get_args(option) or (Any, Any))[1]
                return {k: self._convert(v, value_type, (*keys, k)) for k, v in entries.items()}
        return self._wrong_shape("keys with values", options, keys)

    def _choose(self, models: list[Any], entries: dict[str, Node], keys: Keys) -> Any:
        """Return the member of a union that the mapping's tag, such as `check`, names."""
        tags = [
            name
            for name in keys_of(models[0])
            if all(get_origin(keys_of(model).get(name)) is Literal for model in models)
        ]
        if len(models) == 1 or not tags:
            return max(models, key=lambda model: len(entries.keys() & keys_of(model).keys()))
        tag = tags[0]
        by_tag = {str(arg): model for model in models for arg in get_args(keys_of(model)[tag])}
        if tag not in entries:
            slip = nearest(tag, entries)
            hint = f" Is {quoted(slip)} a slip for it?" if slip else ""
            self.complain(keys, f"needs the key {tag!r}, with one of {listed(by_tag)}.{hint}")
            return None
        self.nodes[(*keys, tag)] = entries[tag]
        text = entries[tag].value
        choice = self._choice(text if isinstance(text, str) else "", list(by_tag), (*keys, tag))
        if choice is None:
            self._excuse(keys)
        return by_tag.get(choice)

    def _fields(self, entries: dict[str, Node], model: Any, keys: Keys) -> dict[str, Any]:
        types = keys_of(model)
        required = {f.alias or name for name, f in model.model_fields.items() if f.is_required()}
        data = {}
        for key, node in entries.items():
            if key in types:
                optional = key not in required and NoneType not in options_of(types[key])
                if not (optional and node.is_null):
                    data[key] = self._convert(node, types[key], (*keys, key))
            elif model.model_config.get("extra") == "allow":
                data[key] = self._convert(node, Any, (*keys, key))
            else:
                self.nodes[(*keys, key)] = node
                self.complain((*keys, key), unknown_key_message(key, node, model))
                if (meant := nearest(key, types)) and meant not in entries:
                    self._excuse((*keys, meant))
        return data

    def _scalar(self, text: str, options: list[Any], keys: Keys) -> Any:
        choices = [arg for o in options if get_origin(o) is Literal for arg in get_args(o)]
        if choices and all(get_origin(option) is Literal for option in options):
            return self._choice(text, choices, keys)
        if str in options or Any in options:
            return text
        if Path in options:
            if not text or re.search(r"[\0\n]", text):
                self.complain(keys, f"{quoted(text)} is not a path.")
                return None
            self.paths[keys] = absolute_path(text, self.nodes[keys].file.absolute().parent)
            return self.paths[keys]
        if float in options and text not in choices:
            return self._number(text, keys)
        if datetime.date in options or datetime.datetime in options:
            if (day := iso_date(text)) is None:
                self.complain(keys, f"write {quoted(text)} as year-month-day, such as 2026-11-02.")
            return day
        if int in options and re.fullmatch(r"\d{1,3}\.000", text):
            self.complain(keys, f"{quoted(text)} can be read in two ways. Write digits only.")
        return text

    def _number(self, text: str, keys: Keys) -> float | None:
        number = _NUMBER.fullmatch(text.strip().replace("\N{MINUS SIGN}", "-"))
        if not number:
            self.complain(keys, f"{quoted(text)} is not a number. Write one such as 0.1 or 10%.")
            return None
        if re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", number[1]):
            self.complain(keys, f"{quoted(text)} can be read in two ways. Leave out the comma.")
            return None
        return float(Decimal(number[1].replace(",", ".")) / (100 if number[2] else 1))

    def _choice(self, text: str, choices: list[Any], keys: Keys) -> Any:
        for choice in choices:
            if loose(text) in (loose(str(choice)), f"{choice}.0"):
                return choice
        names = [str(choice) for choice in choices]
        self.complain(
            keys, f"{quoted(text)} is not one of {listed(names)}.{did_you_mean(text, names)}"
        )
        return None

    def _wrong_shape(self, found: str, options: list[Any], keys: Keys) -> Any:
        wanted = " or ".join(dict.fromkeys(shape_of(o) for o in options if o is not NoneType))
        models = [option for option in options if is_model(option)]
        hint = f" The keys are {listed(keys_of(models[0]))}." if len(models) == 1 else ""
        if str in options:
            hint += " Put quotes around text that holds a colon or a bracket."
        self.complain(keys, f"takes {wanted}, not {found}.{hint}")

    def _translate(self, detail: ErrorDetails) -> None:
        keys: Keys = ()
        for index, key in enumerate(detail["loc"]):
            # pydantic's locations also name the members of unions, which no file does.
            absent = detail["type"] == "missing" and index == len(detail["loc"]) - 1
            if absent or (*keys, key) in self.nodes:
                keys = (*keys, key)
        inside_known = any(keys[:n] in self._explained for n in range(len(keys) + 1))
        if not inside_known and keys not in self._around_explained:
            self.complain(keys, plain_message(detail))
