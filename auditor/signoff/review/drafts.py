"""Text that is typed but not yet sent. It lies outside the bundle, so it is never signed."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from auditor.record.writing import replace_file

_KEPT = (
    "reviewer", "reason", "until", "margin", "name",
    "owner", "key", "key_file", "role", "other_role",
)  # fmt: skip
"""No other field is written, and so no passphrase."""
_PAGES = TypeAdapter(dict[str, dict[str, str]])


def plain(typed: str) -> str:
    return typed.replace("\r\n", "\n").strip()


@dataclass(frozen=True)
class Drafts:
    file: Path

    def of(self, page: str) -> dict[str, str]:
        return self._read().get(page, {})

    def keep(self, page: str, form: Mapping[str, str]) -> None:
        """A field that is as its tab showed it says nothing, and another tab may have filled it."""
        shown = {key: plain(text) for key, text in form.items() if key.startswith("shown_")}
        typed = {
            field: form[field]
            for field in _KEPT
            if field in form and plain(form[field]) != shown.get(f"shown_{field}")
        }
        pages = self._read()
        self._write(pages | {page: pages.get(page, {}) | typed})

    def forget(self, page: str, fields: Collection[str]) -> None:
        pages = self._read()
        if own := pages.get(page):
            self._write(pages | {page: {k: text for k, text in own.items() if k not in fields}})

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
