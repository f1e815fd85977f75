"""Whose keys the verifier trusts, in which roles and when."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, replace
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
    roles: tuple[str, ...] | None = None
    """None: the role that the signer states."""
    first_day: datetime.date | None = None
    last_day: datetime.date | None = None
    certified: keys.Period | None = None
    """Set where the key was given as a certificate."""

    def allows(self, role: str) -> bool:
        return self.roles is None or role_key(role) in map(role_key, self.roles)

    def covers(self, day: datetime.date) -> bool:
        if self.certified and not self.certified.start.date() <= day <= self.certified.end.date():
            return False
        return self._listed_on(day)

    def holds_at(self, time: datetime.datetime) -> bool:
        in_date = self.certified is None or time in self.certified
        return in_date and self._listed_on(signing_day(time))

    def _listed_on(self, day: datetime.date) -> bool:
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
            if key.holds_at(time) and (role is None or key.allows(role))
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
    """Read public keys, certificates and trust lists.

    A list's limits, or else a certificate's dates, hold even if the bare key is given too.
    """
    single, listed = [], []
    for file in files:
        text = keys.read_key_text(file)
        if keys.is_key_text(text) or file.suffix in {".pub", ".pem", ".crt", ".key"}:
            given = keys.parse_public_key(text, str(file))
            single.append(_trusted(given, given.name or file.stem))
        else:
            listed += [_listed(file, entry) for entry in read_yaml_as(file, _TrustList).keys]
    trusted = listed
    for looser in ([key for key in single if key.certified], single):
        limited = {key.fingerprint for key in trusted}
        trusted = trusted + [key for key in looser if key.fingerprint not in limited]
    return Trust(tuple(trusted))


def _trusted(given: keys.GivenKey, name: str) -> TrustedKey:
    return TrustedKey(keys.fingerprint(given.key), name, certified=given.certified)


def _listed(file: Path, entry: _Entry) -> TrustedKey:
    try:
        if "-----BEGIN" in entry.key:
            given = keys.parse_public_key(entry.key, "The text")
        else:
            path = file.parent / Path(entry.key.replace("\\", "/")).expanduser()
            given = keys.parse_public_key(keys.read_key_text(path), str(path))
    except InputError as error:
        raise InputError(f"{file}, the key of {entry.name}: {error}") from error
    roles = None if entry.roles is None else tuple(entry.roles)
    return replace(
        _trusted(given, entry.name), roles=roles, first_day=entry.from_, last_day=entry.until
    )
