"""Files of published models: from the local Hugging Face cache, else by one download."""

import sys
from contextlib import suppress
from pathlib import Path

from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

from auditor.errors import InputError

_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]
_WEIGHTS = ("*.safetensors", "pytorch_model*.bin")
_COMPLETE = ".auditor-complete"


def model_folder(name: str, *, where: str) -> Path:
    """Return the model's folder, named by its revision. Once there, it needs no network."""
    try:
        return _downloaded(name) or _download(name)
    except Exception as error:  # The hub client raises its HTTP library's own errors too.
        cause = str(error).strip().split("\n")[0]
        raise InputError(
            f"{where}: {name} is not on this machine and could not be downloaded ({cause}). "
            "Check the name and the network. With no network, run `auditor download` on a "
            "machine that has one and copy its Hugging Face cache here, or name a folder."
        ) from error


def _downloaded(name: str) -> Path | None:
    config = try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    # A download that was cut off leaves a folder with some files, so ours are marked when whole.
    trusted = _marker(folder).exists() or constants.HF_HUB_OFFLINE
    return folder if trusted and _has_weights(folder) else None


def _download(name: str) -> Path:
    print(f"Fetching {name} (first use only)", file=sys.stderr, flush=True)
    for weights in _WEIGHTS:
        patterns = [*_SMALL_FILES, weights]
        folder = Path(
            snapshot_download(name, allow_patterns=patterns, ignore_patterns=_OTHER_RUNTIMES)
        )
        if _has_weights(folder):
            with suppress(OSError):  # A read-only cache still works; it is only checked each time.
                _marker(folder).touch()
            return folder
    raise FileNotFoundError("it has no PyTorch weights")


def _marker(folder: Path) -> Path:
    return folder.parents[1] / f"{_COMPLETE}-{folder.name}"


def _has_weights(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in _WEIGHTS)
