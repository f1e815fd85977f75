"""The digest that ties an audit to the weights that ship. It needs no torch."""

import json
import mmap
from collections.abc import Iterator
from pathlib import Path

from auditor.errors import InputError
from auditor.record.digests import digest_bytes, digest_file

CONFIG_FILES = ("config.json", "preprocessor_config.json", "processor_config.json")
PICKLED_SUFFIXES = (".bin", ".pt", ".pth", ".ckpt", ".tar")
# A trainer leaves these beside the weights. They do not ship, and do not change the outputs.
TRAINER_STATE = ("optimizer", "scheduler", "scaler", "rng_state", "training_args")

# The protobuf fields that lead from an ONNX model to its tensors: message -> field -> message.
_ONNX_FIELDS = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node", 11: "attribute"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
    "tensor": {13: "external"},
}


def weights_digest(path: Path) -> str:
    """Return a file's SHA-256, or a digest over all the files that make up the model."""
    try:
        if path.is_dir():
            files = {file for file in path.rglob("[!.]*") if not file.is_dir()}
            if {file.suffix.lower() for file in files} == {".txt"}:  # A detector's saved boxes.
                return _digest_listing(path, files)
            weights = weight_files(path)
            configs = [path / name for name in CONFIG_FILES if (path / name).is_file()]
            return _digest_listing(path, {*weights, *configs, *path.glob("*.index.json")})
        if external := onnx_external_files(path):
            # The graph names its data files, and may itself be renamed like any single file.
            parts = digest_file(path) + _digest_listing(path.parent, set(external))
            return digest_bytes(parts.encode())
        return digest_file(path)
    except OSError as error:
        raise InputError(
            f"{error.filename or path}: cannot read the weights ({error.strerror}). "
            "Check the path, and that all the model's files were copied."
        ) from error


def weight_files(folder: Path) -> list[Path]:
    """Return a folder's weight files: its safetensors or, without any, its PyTorch files."""
    files = sorted(
        file
        for file in folder.iterdir()
        if not file.is_dir() and not file.name.startswith((".", *TRAINER_STATE))
    )
    for suffixes in ((".safetensors",), PICKLED_SUFFIXES):
        found = {file for file in files if file.suffix.lower() in suffixes}
        for index in files:
            if index.name.endswith(tuple(f"{suffix}.index.json" for suffix in suffixes)):
                found.update(folder / name for name in shard_names(index))
        if found:
            return sorted(found)
    raise InputError(
        f"{folder}: this folder holds no safetensors or PyTorch weights. Name the model's file."
    )


def shard_names(index: Path) -> list[str]:
    try:
        names = json.loads(index.read_text(encoding="utf-8"))["weight_map"].values()
        return sorted({str(name) for name in names})
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{index}: not an index of shards. Save the model again.") from error


def onnx_external_files(path: Path) -> list[Path]:
    """Return the files in which an ONNX model keeps its tensors; none for any other file."""
    with path.open("rb") as file:
        # An ONNX file opens with field 1, its format version, whatever it is called.
        if file.read(1) != b"\x08" and path.suffix.lower() != ".onnx":
            return []
        try:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                names = set(_locations(data, "model", 0, len(data)))
        except (ValueError, IndexError, RecursionError):
            return []
    return [path.parent / name for name in sorted(names)]


def _digest_listing(root: Path, files: set[Path]) -> str:
    if outside := [file for file in files if not file.is_relative_to(root)]:
        raise InputError(f"{outside[0]}: a model's files must lie in its folder, {root}.")
    named = sorted((file.relative_to(root).as_posix(), file) for file in files)
    return digest_bytes("".join(f"{digest_file(f)}  {name}\n" for name, f in named).encode())


# Read by hand because `gate` must give the same digest where the onnx extra is not installed.
def _locations(data: mmap.mmap, message: str, start: int, end: int) -> Iterator[str]:
    if message == "external":
        entry = {number: data[a:b] for number, a, b in _fields(data, start, end)}
        if entry.get(1) == b"location":
            yield entry.get(2, b"").decode()
        return
    for number, a, b in _fields(data, start, end):
        if inner := _ONNX_FIELDS[message].get(number):
            yield from _locations(data, inner, a, b)


def _fields(data: mmap.mmap, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Yield the number, start and end of each length-delimited field of a protobuf message."""
    while at < end:
        tag, at = _varint(data, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            _, at = _varint(data, at)
        elif wire_type in (1, 5):
            at += 8 if wire_type == 1 else 4
        elif wire_type == 2:
            length, at = _varint(data, at)
            if at + length > end:
                raise ValueError("a field runs past its message")
            yield number, at, at + length
            at += length
        else:
            raise ValueError("not protobuf")


def _varint(data: mmap.mmap, at: int) -> tuple[int, int]:
    value = 0
    for place in range(10):
        byte = data[at + place]
        value |= (byte & 0x7F) << (7 * place)
        if byte < 0x80:
            return value, at + place + 1
    raise ValueError("not protobuf")
