"""Whose keys the verifier trusts, in which roles and when."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from auditor.errors import InputError
from auditor.signoff import keys
from auditor.signoff.text import role_key
from auditor.spec.base import Section
from auditor.spec.yaml_reader import read_yaml_as


@dataclass(frozen=True)
class TrustedKey:
    fingerprint: str
    name: str
    public_pem: str
    roles: tuple[str, ...] | None = None
    """None: the role that the signer states."""
    first_day: datetime.date | None = None
    last_day: datetime.date | None = None

    def allows(self, role: str) -> bool:
        return self.roles is None or role_key(role) in map(role_key, self.roles)

    def covers(self, day: datetime.date) -> bool:
        return (self.first_day or day) <= day <= (self.last_day or day)


@dataclass(frozen=True)
class Trust:
    keys: tuple[TrustedKey, ...]

    def entries(self, fingerprint: str) -> list[TrustedKey]:
        return [key for key in self.keys if key.fingerprint == fingerprint]

    def find(
        self, fingerprint: str, time: datetime.datetime, role: str | None = None
    ) -> list[TrustedKey]:
        """The entries that let this key sign at that time, in that role if one is given."""
        return [
            key
            for key in self.entries(fingerprint)
            if key.covers(signing_day(time)) and (role is None or key.allows(role))
        ]


def signing_day(time: datetime.datetime) -> datetime.date:
    """The earlier of the signer's own date and the UTC date, so that it is never tomorrow."""
    return min(time.date(), time.astimezone(datetime.UTC).date())


class _Entry(Section):
    name: str = Field(min_length=1)
    key: str = Field(min_length=1)
    roles: list[str] | None = None
    from_: datetime.date | None = Field(default=None, alias="from")
    until: datetime.date | None = None

    @field_validator("roles", mode="before")
    @classmethod
    def _not_blank(cls, roles: object) -> object:
        if roles is None:
            raise ValueError("is blank. List the roles, write [] for none, or remove it for any")
        return roles

    @model_validator(mode="after")
    def _dates_in_order(self) -> Self:
        if self.from_ and self.until and self.from_ > self.until:
            raise ValueError("`from` is after `until`; swap them")
        return self


class _TrustList(Section):
    keys: list[_Entry] = Field(min_length=1)


def load_trust(files: Iterable[Path]) -> Trust:
    """Read public keys and trust lists. A list's limits hold even if the bare key is given too."""
    bare, listed = [], []
    for file in files:
        text = keys.read_key_text(file)
        if keys.is_key_text(text) or file.suffix in {".pub", ".pem", ".crt", ".key"}:
            key, name = keys.parse_public_key(text, str(file))
            bare.append(TrustedKey(keys.fingerprint(key), name or file.stem, keys.public_pem(key)))
        else:
            listed += [_trusted(file, entry) for entry in read_yaml_as(file, _TrustList).keys]
    limited = {key.fingerprint for key in listed}
    return Trust((*listed, *(key for key in bare if key.fingerprint not in limited)))


def _trusted(file: Path, entry: _Entry) -> TrustedKey:
    try:
        if "-----BEGIN" in entry.key:
            key, _ = keys.parse_public_key(entry.key, "The text")
        else:
            path = file.parent / Path(entry.key.replace("\\", "/")).expanduser()
            key, _ = keys.parse_public_key(keys.read_key_text(path), str(path))
    except InputError as error:
        raise InputError(f"{file}, the key of {entry.name}: {error}") from error
    return TrustedKey(
        keys.fingerprint(key),
        entry.name,
        keys.public_pem(key),
        None if entry.roles is None else tuple(entry.roles),
        entry.from_,
        entry.until,
    )
