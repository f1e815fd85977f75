"""Keeping the audit machine's folders, which often name people, out of what is kept for good.

A bundle's audit.yaml has short paths. Its annex says where each one really is, until it is erased.
"""

import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from auditor.spec.text import from_file_name
from auditor.spec.yaml_tree import Node

PLACES = "evidence/places.json"
_ELSEWHERE = "..."
_ROOT = re.compile(r"(?<![\w.:/\\~-])(?:/|[A-Za-z]:[\\/])(?=[^\s/\\])")
_SEPARATOR = re.compile(r"[/\\]")


@dataclass
class Places:
    folder: Path
    """The spec's own. A path inside it starts with `./`, and any other keeps only its name."""
    real: dict[str, str] = field(default_factory=dict)

    def shorten(self, path: Path) -> str:
        if not path.is_absolute():
            return from_file_name(path)
        if path.is_relative_to(self.folder) and self.folder.name:
            short = "./" + "/".join(path.relative_to(self.folder).parts)
        else:
            short = f"{_ELSEWHERE}/{path.name}"
        short, real = from_file_name(short), from_file_name(path)
        while self.real.setdefault(short, real) != real:
            short = f"{_ELSEWHERE}/{short}"  # Two folders hold a file of this name.
        return short


def with_real_places(tree: Node) -> Node:
    """Return a bundle's spec with its paths in full, and any other spec as it is."""
    try:
        real = dict(json.loads((tree.file.parent / PLACES).read_bytes()))
    except (OSError, ValueError, TypeError):
        return tree

    def restore(node: Node) -> Node:
        if isinstance(node.value, dict):
            return replace(node, value={key: restore(item) for key, item in node.value.items()})
        if isinstance(node.value, list):
            return replace(node, value=list(map(restore, node.value)))
        return replace(node, value=str(real.get(node.value, node.value)))

    return restore(tree)


def without_folders(text: str) -> str:
    """Cut the folders from each absolute path in a message.

    Only folders that exist are cut. That finds where a path with spaces ends, and leaves a class
    such as `/m/01g317` alone.
    """
    for root in reversed(list(_ROOT.finditer(text))):
        start = end = root.start()
        for separator in _SEPARATOR.finditer(text, root.end()):
            if not os.path.isdir(text[start : separator.start()]):  # noqa: PTH112 - never raises
                break
            end = separator.start()
        if end > start:
            text = text[:start] + _ELSEWHERE + text[end:]
    return text
