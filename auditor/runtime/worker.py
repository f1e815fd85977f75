"""What a Dask worker does with a job."""

import pickle
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from auditor.errors import InputError
from auditor.runtime.batches import Batches, keep_freed_memory
from auditor.runtime.device import choose_device, describe_device
from auditor.runtime.journal import library_versions
from auditor.runtime.passes import Done, Job, Pass, prepare_tasks, run_prepared

# The audited model, three instruments and the pixel measures. Earlier checkpoints make way.
_MOST_MODELS = 5
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class Terms:
    """What one run asks of every worker."""

    run: str
    device: str
    versions: dict[str, str]


@dataclass
class _Held:
    models: dict[str, Any] = field(default_factory=dict)
    sizes: dict[tuple[str, int], Batches] = field(default_factory=dict)
    used: float = 0


_runs: dict[str, _Held] = {}
# Hooks and precision switches are not thread-safe. Other threads decode meanwhile.
_models_in_use = threading.Lock()
_loading = threading.Lock()


@cache
def comparable_versions() -> dict[str, str]:
    """A build for CUDA counts as the same version as one for the CPU."""
    versions = {name: version.partition("+")[0] for name, version in library_versions().items()}
    return versions | {"python": versions["python"].rpartition(".")[0]}


def serve(request: bytes, loaders: Sequence[bytes]) -> bytes:
    """`loaders` holds the pickled `load` of each pass."""
    terms, names, passes, job = pickle.loads(request)
    for library, ours in comparable_versions().items():
        if ours != terms.versions[library]:
            raise InputError(
                f"it has {library} {ours}, and this run has {terms.versions[library]}. "
                "Install the same versions on every worker."
            )
    keep_freed_memory()
    device = choose_device(terms.device)
    done = _work(terms.run, device, list(zip(names, loaders, strict=True)), passes, job)
    return pickle.dumps((describe_device(device), done))


def release(run: str) -> None:
    _runs.pop(run, None)


def _work(
    run: str, device: str, loaders: list[tuple[str, bytes]], passes: list[Pass], job: Job
) -> Done:
    if not job:
        return []
    with _loading:
        held = _held(run)
        models = [_model(held, name, loader, device) for name, loader in loaders]
    passes = [replace(work, model=model) for work, model in zip(passes, models, strict=True)]
    sizes = [
        held.sizes.setdefault(
            (work.description, work.batch_size), Batches(work.batch_size, work.description)
        )
        for work in passes
    ]
    prepared = prepare_tasks(passes, job, read=passes[0].read_elsewhere)
    with _models_in_use:
        return run_prepared(passes, prepared, sizes)


def _held(run: str) -> _Held:
    now = time.monotonic()
    held = _runs.setdefault(run, _Held())
    held.used = now
    for other, theirs in list(_runs.items()):
        if now - theirs.used > _ABANDONED_SECONDS:  # A client that was killed releases nothing.
            release(other)
    return held


def _model(held: _Held, name: str, loader: bytes, device: str) -> Any:
    if name not in held.models:
        with _models_in_use:
            held.models[name] = pickle.loads(loader)(device)
    model = held.models[name] = held.models.pop(name)  # The latest used comes last.
    if len(held.models) > _MOST_MODELS:
        del held.models[next(iter(held.models))]
    return model
