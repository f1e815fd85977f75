"""Where an instrument's files are, and how it is loaded."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from auditor.errors import InputError
from auditor.record.digests import digest_bytes, digest_file
from auditor.record.subject import Instrument
from auditor.runtime.hub import model_folder

T = TypeVar("T")

# One lock for all: transformers sets torch's default type for the whole process while it loads.
_LOADING = threading.RLock()


_ARITHMETIC = "3"  # Raise it when a change to a network changes its results, even by rounding.
_WANTED = {
    "captioner": "an image-text-to-text model, such as SmolVLM or LLaVA",
    "embedder": "a sentence-transformers model, or a SigLIP or CLIP model",
    "scorer": "a SigLIP or CLIP model",
}


@dataclass(frozen=True)
class Source:
    """An instrument's files. Finding them loads no weights, so a cached run never does."""

    role: str
    name: str
    folder: Path
    revision: str
    dtype: str
    """The name of a torch type: "float32" or "bfloat16"."""
    where: str

    @classmethod
    def find(cls, *, role: str, name: str, dtype: str, where: str) -> "Source":
        folder = Path(name)
        if folder.is_dir():
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            revision = digest_bytes("".join(map(digest_file, files)).encode())
            name = folder.name
        else:
            folder = model_folder(name, where=where)
            revision = folder.name
        config = folder / "config.json"
        if role != "embedder" and not (config.is_file() and b"vision" in config.read_bytes()):
            raise InputError(f"{where}: {name} does not read images. Name {_WANTED[role]}.")
        return cls(role, name, folder, revision, dtype, where)

    @property
    def scope(self) -> tuple[str, ...]:
        return (self.role, self.revision, self.dtype, _ARITHMETIC)

    def describe(self) -> Instrument:
        return Instrument(
            role=self.role, name=self.name, revision=self.revision, precision=self.dtype
        )

    def network(self, auto_class: Any) -> Any:
        """Call this while `loading`. The library would fill a missing weight at random."""
        model, report = auto_class.from_pretrained(
            self.folder, dtype=self.dtype, output_loading_info=True
        )
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
        return model

    @contextmanager
    def loading(self) -> Iterator[None]:
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        with self.reading():
            yield

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Explain files that are not those of such a model."""
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = str(error).strip().split("\n")[0]
            raise InputError(
                f"{self.where}: {self.name} does not load as the {self.role} ({cause}). "
                f"Name {_WANTED[self.role]}."
            ) from error


@dataclass(frozen=True, eq=False)
class Loader:
    """How a worker comes by the very instrument that the audit's record names."""

    network: Callable[..., Any]
    source: Source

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
        return self.network(theirs, device=device)


class once(Generic[T]):
    """`functools.cached_property`, which from Python 3.12 lets two threads both do the work."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, instance: object, owner: type | None = None) -> T:
        values: dict[str, T] = vars(instance)
        name = self._make.__name__
        with _LOADING:
            if name not in values:
                values[name] = self._make(instance)
        return values[name]
