"""Loads a program of `torch.export.save` on the CPU, wherever it was exported."""

import io
import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

import torch


def load_on_cpu(path: Path) -> tuple[Any, bool]:
    """Return the program, and whether it was exported on another device.

    torch puts each tensor on its saved device while it loads, and has no `map_location` here.
    """
    with zipfile.ZipFile(path) as archive:
        texts = [name for name in archive.namelist() if _is_program_text(name)]
        if not texts:
            raise ValueError("it holds no graph")
        moved = {name: text for name in texts if (text := _text_on_cpu(archive.read(name)))}
        if not moved:
            with path.open("rb") as file:
                return torch.export.load(file), False
        with tempfile.TemporaryFile() as copy:
            _write_copy(archive, moved, copy)
            copy.seek(0)
            return torch.export.load(copy), True


def _is_program_text(name: str) -> bool:
    return name.endswith(".json") and not {"extra", "extra_files"} & set(name.split("/")[:-1])


def _text_on_cpu(text: bytes) -> str | None:
    """Return the JSON with each device changed, or None if it names no other device."""
    changed = False

    def on_cpu(fields: dict[str, Any]) -> dict[str, Any]:
        nonlocal changed
        if fields.keys() != {"type", "index"} or fields["type"] in ("cpu", "meta"):
            return fields
        changed = True
        return {"type": "cpu", "index": None}

    content = json.loads(text, object_hook=on_cpu)
    return json.dumps(content) if changed else None


def _write_copy(archive: zipfile.ZipFile, moved: dict[str, str], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as copy:
        for entry in archive.infolist():
            with copy.open(entry.filename, "w", force_zip64=True) as target:
                if entry.filename in moved:
                    target.write(moved[entry.filename].encode())
                elif entry.filename.endswith(".pt") and entry.file_size:
                    # The example inputs, and an older file's weights. torch unpickles them too.
                    saved = io.BytesIO(archive.read(entry))
                    torch.save(torch.load(saved, map_location="cpu", weights_only=False), target)
                else:
                    with archive.open(entry) as source:
                        shutil.copyfileobj(source, target)
