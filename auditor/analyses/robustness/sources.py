"""The source files behind a user's function, found without running them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from types import ModuleType

from auditor.record.copying import with_lf
from auditor.record.digests import digest_bytes


def digest_of_sources(modules: Iterable[ModuleType | None]) -> str:
    """Of these modules, and of the user's own that they import, directly or not.

    Their own packages count wherever they are installed. Other installed libraries do not, or
    each upgrade would count as an edit.
    """
    waiting = [m.__spec__ for m in modules if m and m.__spec__ and not _is_standard(m.__name__)]
    packages = {_top(spec.name) for spec in waiting}
    sources: dict[Path, bytes] = {}
    while waiting:
        spec = waiting.pop()
        if (file := Path(spec.origin or "")) in sources or not file.is_file():
            continue
        is_installed = {"site-packages", "dist-packages"} & set(file.parts)
        if is_installed and _top(spec.name) not in packages:
            continue
        sources[file] = with_lf(file.read_bytes())
        if file.suffix == ".py":
            waiting += filter(None, map(_located, _imported(sources[file], spec.parent or "")))
    return digest_bytes(" ".join(sorted(set(map(digest_bytes, sources.values())))).encode())


def _top(name: str) -> str:
    return name.partition(".")[0]


def _is_standard(name: str) -> bool:
    return _top(name) in sys.stdlib_module_names


def _located(name: str) -> ModuleSpec | None:
    """`find_spec` alone would run the packages above the module."""
    above = name.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not above:
            return None if _is_standard(name) else find_spec(name)
        if (package := _located(above)) and package.submodule_search_locations:
            return PathFinder.find_spec(name, package.submodule_search_locations)
    return None


def _imported(source: bytes, package: str) -> Iterator[str]:
    """The full name of everything that its import statements bind and that could be a module."""
    parts = package.split(".")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from accumulate(alias.name.split("."), "{}.{}".format)
        elif isinstance(node, ast.ImportFrom):
            above = parts[: len(parts) + 1 - node.level] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
