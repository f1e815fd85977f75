"""The file that a table's cell means, though the table was written on another system."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from auditor.data.images.files import SUFFIXES
from auditor.spec.text import from_file_name, to_file_name

_ADDRESS = re.compile(r"\w{2,}:/")


def has_image_suffix(text: str) -> bool:
    return text[text.rfind(".") :].lower() in SUFFIXES


def tidy_name(text: str) -> str:
    """Return one spelling for all the ways to write a relative path."""
    name = unicodedata.normalize("NFC", text.strip()).replace("\\", "/")
    return re.sub(r"^(\./)+", "", re.sub(r"(?<=.)/{2,}", "/", name))


class ImageFinder:
    """Finds paths from one folder. It never chooses between two files that fit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._foreign_root: tuple[str, ...] | None = None
        self.ambiguous: set[str] = set()
        """The bare names that were asked for, and that several files have."""

    def find(self, text: str) -> Path:
        """Return the file, or if there is none, the place where it should be."""
        literal = self.folder / to_file_name(text)
        if os.path.isfile(literal):  # noqa: PTH113 - Path.is_file raises on an overlong name
            return literal
        name = unquote(re.sub(r"^file://(/(?=\w:))?", "", text)) if "file://" in text else text
        name = os.path.expanduser(tidy_name(name))  # noqa: PTH111
        foreign = PureWindowsPath(name)
        found = None if foreign.drive else self._walk(Path(name).parts)
        if not found and (foreign.anchor or _ADDRESS.match(name)):
            found = self._under_this_folder(foreign.parts) or self._under_this_folder(
                tuple(re.split(r"/(?:\?d=)?", unquote(name)))  # As Label Studio names local files.
            )
        elif not found and name.startswith(f"{self.folder.name}/"):  # As CheXpert's tables have it.
            found = self._walk(Path(name).parts[1:])
        elif not found and "/" not in name:
            fits = self._below.get(_folded(name), {})
            found = next(iter(fits.values())) if len(fits) == 1 else None
            if len(fits) > 1:
                self.ambiguous.add(text)
        return found or self.folder / to_file_name(name)

    def holds(self, name: str) -> bool:
        """Whether the path leads to a file from this very folder, with no search below it."""
        return self._walk(Path(tidy_name(name)).parts) is not None

    @cached_property
    def _below(self) -> dict[str, dict[str, Path]]:
        """By name, with and without its suffix: each image in this folder or under it."""
        files: dict[str, dict[str, Path]] = defaultdict(dict)
        seen = set()
        for folder, inner, names in os.walk(self.folder, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:  # A link to a folder seen before.
                inner.clear()
                continue
            seen.add(real)
            inner[:] = sorted(name for name in inner if not name.startswith((".", "__MACOSX")))
            for name in filter(has_image_suffix, names):
                for form in (name, name.rpartition(".")[0]):
                    files[_folded(form)][f"{real}/{name}"] = Path(folder, name)
        return files

    def _under_this_folder(self, parts: tuple[str, ...]) -> Path | None:
        """Find another machine's path here. One folder there stands for this one throughout."""
        if (root := self._foreign_root) is not None:
            return self._walk(parts[len(root) :]) if parts[: len(root)] == root else None
        for start in range(1, len(parts)):
            if found := self._walk(parts[start:]):
                self._foreign_root = parts[:start]
                return found
        return None

    def _walk(self, parts: tuple[str, ...]) -> Path | None:
        path = self.folder
        for part in parts:
            if not os.path.lexists(step := path / to_file_name(part)):
                fits = self._listing(path).get(_folded(part), [])
                if len(fits) != 1:
                    return None
                step = path / fits[0]
            path = step
        return path if os.path.isfile(path) else None  # noqa: PTH113

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                entries = list(folder.iterdir())
            except OSError:
                entries = []
            for entry in entries:
                listing.setdefault(_folded(entry.name), []).append(entry.name)
                if entry.suffix.lower() in SUFFIXES:  # Many tables give an id with no suffix.
                    listing.setdefault(_folded(entry.stem), []).append(entry.name)
        return self._listings[folder]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", from_file_name(name)).casefold()
