"""Text that is typed but not yet sent. It lies outside the bundle, so it is never signed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from auditor.record.writing import replace_file

_KEPT = ("reviewer", "reason", "until", "name", "owner", "key", "key_file", "role")
"""No other field is written, and so no passphrase."""
_PAGES = TypeAdapter(dict[str, dict[str, str]])


@dataclass(frozen=True)
class Drafts:
    file: Path

    def of(self, page: str) -> dict[str, str]:
        return self._read().get(page, {})

    def keep(self, page: str, form: Mapping[str, str]) -> None:
        typed = {field: form[field] for field in _KEPT if field in form}
        # A name that was not touched must not hide one that another tab has given since.
        untouched = "name" in typed and typed["name"] == form.get("shown_name")
        pages = self._read()
        pages[page] = pages.get(page, {}) | typed
        if untouched:
            del pages[page]["name"]
        self._write(pages)

    def forget(self, page: str) -> None:
        pages = self._read()
        if pages.pop(page, None) is not None:
            self._write(pages)

    def forget_all(self) -> None:
        with suppress(OSError):
            self.file.unlink()

    def _read(self) -> dict[str, dict[str, str]]:
        try:
            return _PAGES.validate_json(self.file.read_bytes())
        except (OSError, ValidationError):
            return {}

    def _write(self, pages: dict[str, dict[str, str]]) -> None:
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_file(self.file, _PAGES.dump_json(pages))
