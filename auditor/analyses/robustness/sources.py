"""The source files behind a user's function."""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from auditor.record.copying import with_lf
from auditor.record.digests import digest_bytes


def digest_of_sources(modules: Iterable[ModuleType]) -> str:
    """Of these modules, and of the user's own that they have imported, directly or not.

    Installed libraries are not followed, or each upgrade would count as an edit.
    """
    sources: dict[Path, bytes] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if (file := _file_of(module)) and file not in sources:
            sources[file] = with_lf(file.read_bytes())
            names = _imported(module, sources[file]) if file.suffix == ".py" else ()
            waiting += filter(_is_users_own, filter(None, map(sys.modules.get, names)))
    return digest_bytes(" ".join(sorted(map(digest_bytes, sources.values()))).encode())


def _file_of(module: ModuleType) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).resolve() if file else None


def _is_users_own(module: ModuleType) -> bool:
    if (file := _file_of(module)) is None or {"site-packages", "dist-packages"} & set(file.parts):
        return False
    return not file.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())


def _imported(module: ModuleType, source: bytes) -> Iterator[str]:
    """The full name of everything in its import statements that could be a module."""
    package = (module.__package__ or "").split(".")
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
