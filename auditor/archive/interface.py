"""What the archive needs of a place that keeps bytes. Names use forward slashes."""

import datetime
from dataclasses import dataclass
from typing import Literal, Protocol

LockMode = Literal["compliance", "governance"]


@dataclass(frozen=True)
class Retention:
    until: datetime.date
    """The last day, in UTC."""
    mode: LockMode = "compliance"


class Store(Protocol):
    place: str
    """As the user named it."""
    can_lock: bool

    def names(self, prefix: str = "") -> list[str]:
        """Everything under a prefix that ends in a slash, sorted."""

    def read(self, name: str) -> bytes | None:
        """What `create` first wrote, or None."""

    def create(self, name: str, content: bytes, retention: Retention | None = None) -> bool:
        """Write all of it or nothing, unless the name is taken. Say whether this call wrote it."""

    def extend(self, name: str, retention: Retention) -> None:
        """Lock for at least this long, where the store can lock."""

    def covered(self) -> list[str]:
        """Names whose first content is still kept, but behind a later write or a deletion."""

    def read_latest(self, name: str) -> bytes | None:
        """What `replace` last wrote, or None."""

    def replace(self, name: str, content: bytes) -> None: ...

    def remove(self, prefix: str) -> None:
        """Destroy all that is under a prefix, with earlier versions and unfinished writes."""

    def check_fit(self, *, locking: bool, erasable: bool) -> None:
        """Raise InputError if objects cannot be locked, or later erased, as they will need."""

    def check_exclusive(self, name: str, content: bytes) -> None:
        """Raise InputError if `create` would write over this object, which exists."""
