"""How a worker comes by the very instrument that the audit's record names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from auditor.errors import InputError
from auditor.instruments.source import Source


@dataclass(frozen=True, eq=False)
class Loader:
    network: Callable[..., Any]
    source: Source
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, device: str) -> Any:
        ours = self.source
        published = ours.folder.name == ours.revision
        if not published and not ours.folder.is_dir():
            raise InputError(f"{ours.where}: there is no folder {ours.folder}. Mount it there.")
        name = ours.name if published else str(ours.folder)
        theirs = Source.find(role=ours.role, name=name, dtype=ours.dtype, where=ours.where)
        if theirs.scope != ours.scope:
            raise InputError(
                f"{ours.where}: its {ours.name} is at revision {theirs.revision}, and this run's "
                f"at {ours.revision}. Give it a copy of {ours.folder}."
            )
        return self.network(theirs, device=device, **self.options)
