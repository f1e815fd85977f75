"""Finds a published model's files, touching the network only for those that are not cached."""

from collections.abc import Sequence
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import (
    HFValidationError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from auditor.errors import InputError
from auditor.spec.schema import Spec

NO_NETWORK = (
    "Check the network. With none, run `auditor download` on a machine that has one and copy its "
    "cache here, or set `model.weights` to a local copy."
)


def fetch(spec: Spec, repository: str, names: Sequence[str], revision: str | None) -> Path:
    """Return the first of these files that the repository has. Its folder names the commit."""
    where = spec.where("model", "name")
    try:
        for name in names:
            cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(cached, str):
                return Path(cached)
        for name in names:
            try:
                return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))
            except RemoteEntryNotFoundError:
                continue
    except (HFValidationError, RepositoryNotFoundError, RevisionNotFoundError) as error:
        raise InputError(
            f"{where}: the Hugging Face hub has no model {repository!r}"
            f"{f' at revision {revision}' if revision else ''} that you may read. Check the name, "
            "or log in with `hf auth login`. For a model on disk, set `model.weights`."
        ) from error
    except Exception as error:  # the client's network errors share no base class
        raise InputError(
            f"{where}: {repository} is not in the Hugging Face cache and could not be downloaded "
            f"({type(error).__name__}). {NO_NETWORK}"
        ) from error
    raise InputError(
        f"{where}: {repository} has no {' or '.join(names)}. Check `kind` and `name`, "
        "or set `model.weights` to a local copy."
    )
