"""A YAML file as a tree of text with line numbers. Nothing is given a type here."""

import datetime
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from auditor.errors import InputError
from auditor.spec.text import check_file, quoted, read_text

MAX_BYTES = 2 * 2**20
MAX_DEPTH = 32
MAX_VALUES = 100_000
"""Counted with every alias written out."""

_TOO_DEEP = f"the nesting is past the limit of {MAX_DEPTH} levels."
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_PLAIN_TAGS = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|timestamp|merge)")
# The no-break spaces that a web page or a word processor puts where YAML needs plain ones.
_PASTED_SPACES = re.compile(r"^[ \t\xa0-]*\xa0|(?<=:)\xa0", re.MULTILINE)
_TABS = re.compile(r"^[ \t-]*\t", re.MULTILINE)


@dataclass(frozen=True)
class Node:
    value: "str | list[Node] | dict[str, Node]"
    file: Path = field(compare=False)
    line: int = field(compare=False)
    """For a mapping's value, the line of its key. 0 where there is no file."""
    plain: bool = False
    """Written without quotes, so it may mean null."""

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.line else "the spec"

    @property
    def is_null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")


def read_tree(path: Path) -> tuple[Node, list[str]]:
    """Return the file's tree, and a message for each key that is given twice."""
    check_file(path, max_bytes=MAX_BYTES, kind="a YAML file")
    text = read_text(path)
    text = _PASTED_SPACES.sub(lambda match: match[0].replace("\xa0", " "), text)
    if text.lstrip().startswith("```"):  # Copied from Markdown with its fence.
        text = re.sub(r"(?m)^```\w* *$", "", text)
    try:
        return _Composer(text, path).document()
    except yaml.YAMLError as error:
        failure = error
    readings = _with_tabs_as_spaces(text, path) if _TABS.search(text) else []
    if not readings:
        raise InputError(_syntax_message(failure, text, path))
    if any(tree != readings[0][0] for tree, _ in readings):
        raise InputError(
            f"{path} is indented with both tabs and spaces, and its meaning depends on the width "
            "of a tab. Indent with spaces only."
        )
    return readings[0]


def tree_of(value: Any, file: Path, depth: int = 0) -> Node:
    """Python's values as the tree that `file` would give, if it held them."""
    if depth > MAX_DEPTH:
        raise InputError(f"the spec: {_TOO_DEEP}")
    if hasattr(value, "tolist"):  # NumPy's and pandas' arrays and numbers.
        value = value.tolist()
    if isinstance(value, Mapping):
        return Node({str(k): tree_of(v, file, depth + 1) for k, v in value.items()}, file, 0)
    if isinstance(value, list | tuple):
        return Node([tree_of(item, file, depth + 1) for item in value], file, 0)
    if isinstance(value, str | os.PathLike):
        return Node(os.fsdecode(value), file, 0)
    if value is None or isinstance(value, int | float | datetime.date):
        return Node("null" if value is None else str(value).lower(), file, 0, plain=True)
    raise InputError(
        f"The spec holds a value of the type {type(value).__name__}. Give only text, paths, "
        "numbers, dates, lists and mappings. A network goes in `model=`, and a table in a file."
    )


def _tidy(text: str) -> str:
    """Make names that look the same compare the same. Quoted text is kept as it is."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ")).strip(" ")


def _with_tabs_as_spaces(text: str, path: Path) -> list[tuple[Node, list[str]]]:
    readings = []
    for width in (2, 4, 8):
        spaced = _TABS.sub(lambda match, width=width: match[0].expandtabs(width), text)  # type: ignore[misc]
        try:
            readings.append(_Composer(spaced, path).document())
        except yaml.YAMLError:
            continue
    return readings


def _syntax_message(error: yaml.YAMLError, text: str, path: Path) -> str:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        odd = re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]", text)
        line = text.count("\n", 0, odd.start()) + 1 if odd else 1
        return f"{path}, line {line}: there is a control character here. Delete it."
    problem, line = error.problem or "", error.problem_mark.line + 1
    if "nesting depth" in problem:  # The parser looks ahead, and can reach its own limit first.
        return f"{path}, line {line}: {_TOO_DEEP}"
    if "escape" in problem or "hex" in problem:
        fix = "Put text that holds a backslash in single quotes."
    else:
        fix = "Check the indentation and brackets, and put quotes around text that holds ': '."
    begun = error.context_mark.line + 1 if error.context_mark else line
    context = f" in the part that starts on line {begun}" if begun != line else ""
    return f"{path}, line {line}: this is not valid YAML ({problem}{context}). {fix}"


class _Composer:
    """Builds the tree from the parser's events, so that a limit stops the parse at once."""

    def __init__(self, text: str, path: Path) -> None:
        self._events: Iterator[Any] = yaml.parse(text, Loader=_LOADER)
        self._path = path
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._count = 0
        self._deepest = 0
        self._repeats: list[str] = []

    def document(self) -> tuple[Node, list[str]]:
        roots = []
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                roots.append(self._node(next(self._events), 0))
        roots = [root for root in roots if not root.is_null]
        if not roots:
            raise InputError(f"{self._path} is empty.")
        if len(roots) > 1:
            raise InputError(f"{roots[1].place}: a second document starts here. Remove the '---'.")
        return roots[0], self._repeats

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(line, f"*{event.anchor} is an alias of nothing. Quote the text.")
            node, size, height = self._anchors[event.anchor]
            self._charge(size, depth + height, line)
            return node
        if event.tag and event.tag != "!" and not _PLAIN_TAGS.fullmatch(event.tag):
            raise self._error(line, f"the tag {quoted(event.tag)} is not read. Remove or quote it.")
        count_before, deepest_before, self._deepest = self._count, self._deepest, depth
        self._charge(1, depth, line)
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.style and not (event.tag or "").endswith(":str")
            node = Node(_tidy(event.value) if plain else event.value, self._path, line, plain)
            if plain and (curly := re.fullmatch(r"[“„\u2018]([^“”]*)[”“\u2019]", event.value)):
                node = Node(curly[1], self._path, line)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node(list(self._children(depth)), self._path, line)
        else:
            node = Node(self._mapping(depth), self._path, line)
        if event.anchor:
            self._anchors[event.anchor] = node, self._count - count_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        inherited: dict[str, Node] = {}
        children = self._children(depth)
        for key in children:
            value = replace(next(children), line=key.line)
            if not isinstance(key.value, str):
                raise self._error(key.line, "a key must be text. Quote text that holds { or [.")
            if key.plain and key.value == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(source.value, dict):
                        raise self._error(key.line, "'<<' takes the alias of a mapping.")
                    inherited = source.value | inherited
            elif key.value in entries:
                self._repeats.append(
                    f"{key.place}: {quoted(key.value)} is already given on line "
                    f"{entries[key.value].line}. Keep one of the two."
                )
            else:
                entries[key.value] = value
        return inherited | entries

    def _charge(self, values: int, depth: int, line: int) -> None:
        self._count += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(line, _TOO_DEEP)
        if self._count > MAX_VALUES:
            raise self._error(
                line, f"the file is past the limit of {MAX_VALUES:,} values, aliases included."
            )

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {message}")
