"""Files of published models: from the local Hugging Face cache, else by one download."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import constants, errors

from auditor.errors import InputError, is_disk_full
from auditor.spec.schema import Spec
from auditor.spec.text import curly

LOCAL_COPY = "For a model on disk, set `model.weights`."
_NO_NETWORK = (
    "Check the network. With none, run `auditor download` on a machine that has one, copy the "
    "folder that it prints and name it in HF_HUB_CACHE."
)
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_OTHER_RUNTIMES = ("onnx/", "openvino/")
_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
_WHOLE_WEIGHTS = ("model.safetensors", "pytorch_model.bin")
_VOCABULARIES = ("tokenizer.json", "vocab.txt", "merges.txt", "*.model")
_ANCHORS = ("config.json", "modules.json")
# The other modules of a sentence-transformers model each keep weights in a folder of their own.
_WITHOUT_WEIGHTS = ("Pooling", "Normalize", "Dropout", "BoW", "WordWeights", "SpladePooling")


def resolve(spec: Spec, repository: str) -> tuple[str, list[str]]:
    """Return the commit of the audited model's branch or tag, and any warning."""
    revision = spec.model.revision
    assert revision is not None
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision, []
    with _explained(repository, revision, spec.where("model", "revision"), LOCAL_COPY):
        address = hub.hf_hub_url(repository, "config.json", revision=revision)
        try:
            hub.get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        except errors.RevisionNotFoundError:
            raise
        except Exception:  # The client's network errors share no base class.
            for name in ("config.json", *_WHOLE_WEIGHTS):
                if cached := _cached(repository, name, revision):
                    return cached.parent.name, [
                        "The audited model may be out of date. The audit could not ask the "
                        f"Hugging Face hub for the current revision {curly(revision)} of "
                        f"{repository}, so it used the cached commit {cached.parent.name}."
                    ]
            raise
        # This also notes the commit in the cache, for a later run with no network.
        config = hub.hf_hub_download(repository, "config.json", revision=revision)
        return Path(config).parent.name, []


def fetch(spec: Spec, repository: str, names: Sequence[str], commit: str | None = None) -> Path:
    """Return the first of these files that the audited model has. Its folder names the commit."""
    where, revision = spec.where("model", "name"), commit or spec.model.revision
    with _explained(repository, revision, where, LOCAL_COPY):
        for name in names:
            if cached := _cached(repository, name, revision):
                return cached
        _require_hub(repository, revision)
        for name in names:
            with suppress(errors.RemoteEntryNotFoundError):
                return Path(hub.hf_hub_download(repository, name, revision=revision))
    raise InputError(
        f"{where}: {repository} has no {' or '.join(names)}. Check the name. {LOCAL_COPY}"
    )


def model_folder(repository: str, *, where: str) -> Path:
    """Return the model's folder, named by its commit. Once whole, it needs no network."""
    instead = "For a model on disk, name its folder."
    with _explained(repository, None, where, instead):
        for name in _ANCHORS:
            if (anchor := _cached(repository, name, None)) and _is_whole(anchor.parent):
                return anchor.parent
        _require_hub(repository, None)
        print(f"Fetching {repository} (first use only)", file=sys.stderr, flush=True)
        # snapshot_download needs the tree listing, which some mirrors lack. It then fails, or
        # passes off a cached part as the whole.
        names = _listed(repository, None)
        if _matching(names, [f"*{pattern}" for pattern in _WEIGHTS]):
            folder = _fetch(repository, names)
            if _has_all_weights(folder):
                return folder
    raise InputError(f"{where}: {repository} has no PyTorch weights. Check the name. {instead}")


@contextmanager
def _explained(repository: str, revision: str | None, where: str, instead: str) -> Iterator[None]:
    """`instead` is a sentence that tells the user how to name a local copy."""
    try:
        yield
    except (
        errors.HFValidationError,
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
    ) as error:
        raise InputError(
            f"{where}: the Hugging Face hub has no model {repository!r}"
            f"{f' at revision {revision}' if revision else ''} that you may read. Check the name, "
            f"or log in with `hf auth login`. {instead}"
        ) from error
    except Exception as error:  # The client's network errors share no base class.
        cause = str(error).strip().split("\n")[0] or type(error).__name__
        fix = "Free some space there." if is_disk_full(error) else _NO_NETWORK
        raise InputError(
            f"{where}: {repository} is not whole in {constants.HF_HUB_CACHE} and could not be "
            f"downloaded ({cause}). {fix} {instead}"
        ) from error


def _cached(repository: str, name: str, revision: str | None) -> Path | None:
    found = hub.try_to_load_from_cache(repository, name, revision=revision)
    return Path(found) if isinstance(found, str) else None


def _require_hub(repository: str, revision: str | None) -> None:
    """With no network, a download retries for long and may then pass off a part as the whole."""
    address = hub.hf_hub_url(repository, "config.json", revision=revision)
    with suppress(errors.HfHubHTTPError):  # Any answer will do; the download explains a refusal.
        hub.get_hf_file_metadata(address, timeout=constants.HF_HUB_ETAG_TIMEOUT)


def _matching(names: list[str], patterns: list[str]) -> list[str]:
    ours = [name for name in names if not name.startswith(_OTHER_RUNTIMES)]
    return [name for name in ours if any(fnmatchcase(name, pattern) for pattern in patterns)]


def _listed(repository: str, commit: str | None) -> list[str]:
    return [file.rfilename for file in hub.model_info(repository, revision=commit).siblings or []]


def _fetch(repository: str, names: list[str]) -> Path:
    """The first file records the branch's commit in the cache, and the rest come from that one."""
    first = next((name for name in _ANCHORS if name in names), _ANCHORS[0])
    folder = Path(hub.hf_hub_download(repository, first)).parent
    # `names` may be of another commit, with other files. Not every mirror lists a given commit.
    with suppress(errors.HfHubHTTPError):
        names = _listed(repository, folder.name)
    for name in _matching(names, _SMALL_FILES):
        hub.hf_hub_download(repository, name, revision=folder.name)
    # The weights come last, so a download that is cut off never looks whole.
    for part in _weighted_parts(folder):
        formats = (_matching(names, [(part / pattern).as_posix()]) for pattern in _WEIGHTS)
        for name in next(filter(None, formats), []):
            hub.hf_hub_download(repository, name, revision=folder.name)
    with suppress(OSError):  # A read-only cache is judged by its files alone.
        _marker(folder).touch()
    return folder


def _weighted_parts(folder: Path) -> list[Path]:
    """Return the folders within a model's that must hold weights."""
    if not (listing := folder / "modules.json").is_file():
        return [Path()]
    modules = {Path(m["path"]): m["type"] for m in json.loads(listing.read_bytes())}
    parts = []
    while modules:
        part, kind = modules.popitem()
        if kind.endswith(("Router", "Asym")):  # It lists modules of its own.
            config = next((folder / part).glob("router_config.json"), folder / part / "config.json")
            modules |= {part / n: k for n, k in json.loads(config.read_bytes())["types"].items()}
        elif kind.rpartition(".")[2] not in _WITHOUT_WEIGHTS:
            parts.append(part)
    return parts


def _marker(folder: Path) -> Path:
    return folder.parents[1] / f".auditor-complete-{folder.name}"


def _is_whole(folder: Path) -> bool:
    """Another program may have fetched only a part, such as the weights with no tokenizer.

    The marker vouches for the small files alone.
    """
    try:
        return _has_all_weights(folder) and (_marker(folder).exists() or _has_companions(folder))
    except (OSError, ValueError, LookupError, TypeError):
        return False


def _has_all_weights(folder: Path) -> bool:
    return all(_has_weights(folder / part) for part in _weighted_parts(folder))


def _has_weights(folder: Path) -> bool:
    for name in _WHOLE_WEIGHTS:
        if (folder / name).is_file():
            return True
        if (index := folder / f"{name}.index.json").is_file():
            shards = json.loads(index.read_bytes())["weight_map"].values()
            if all((folder / shard).is_file() for shard in set(shards)):
                return True
    return False


def _has_companions(folder: Path) -> bool:
    """Whether the files that turn pictures and text into this model's input are there."""

    def has(*patterns: str) -> bool:
        return any(path.is_file() for pattern in patterns for path in folder.glob(pattern))

    config = (folder / "config.json").read_bytes()
    if b'"pretrained_cfg"' in config:  # timm keeps everything in that file.
        return True
    if not (has("tokenizer_config.json") and has(*_VOCABULARIES)):
        return False
    if b"vision" in config:
        return has("preprocessor_config.json", "processor_config.json")
    modules = json.loads((folder / "modules.json").read_bytes())
    return has("sentence_bert_config.json") and all(
        has(str(Path(module["path"], "config.json")))
        for module in modules
        if not module["type"].endswith("Normalize")
    )
