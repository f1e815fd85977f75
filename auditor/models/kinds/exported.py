"""`kind: exported`: a program saved by `torch.export.save`."""

import io
import json
import shutil
import tempfile
import zipfile
from pathlib import Path
from typing import IO, Any

import torch

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.black_box import BlackBoxModel, Program, require_raw_pixels, takes_channels_last
from auditor.models.errors import blamed_on_input
from auditor.models.keys import model_file
from auditor.models.outputs.activation import torch_activation
from auditor.models.outputs.identity import Origin
from auditor.models.outputs.scores import pick_output
from auditor.models.preprocessing import stated_recipe, trial_pictures
from auditor.models.torch_model import CHECK_INPUT
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

NO_GRADIENTS = (
    "The audit cannot look inside the model, because an exported program has no layer at which "
    "to take gradients."
)
_ON_THE_CPU = (
    "It was exported on a GPU, and may hold operations that run only there. Export it on the CPU."
)


def load(spec: Spec) -> BlackBoxModel:
    path, where = model_file(spec), spec.where("model")
    digest = weights_digest(path)
    fix = "It must be written by `torch.export.save`. For a checkpoint, name its library as `kind`."
    with blamed_on_input(where, f"{path} is not an exported program that this torch reads", fix):
        exported, was_moved = _load_on_cpu(path)
        module = exported.module()
    names = exported.graph_signature.user_inputs
    if len(names) != 1:
        raise InputError(f"{where}: {path} takes {len(names)} inputs. Export it with images alone.")
    example = next(node for node in exported.graph.nodes if node.name == names[0]).meta["val"]
    recipe = stated_recipe(spec, None)
    last = takes_channels_last(spec, example.shape, recipe)
    if not example.dtype.is_floating_point:
        require_raw_pixels(spec, recipe, signed=example.dtype == torch.int8)

    def forward(pixels: torch.Tensor) -> Any:
        pixels = (pixels.permute(0, 2, 3, 1) if last else pixels).to(example.dtype).contiguous()
        positional, keywords = exported.call_spec.in_spec.unflatten([pixels])
        return module(*positional, **keywords)

    def call(batch: Floats) -> Any:
        with torch.no_grad():
            return forward(torch.from_numpy(batch))

    least, most = _batch_range(exported, example.shape[0])
    fix = _ON_THE_CPU if was_moved else CHECK_INPUT
    with blamed_on_input(where, "the model failed", fix), torch.enable_grad():
        trial = torch.from_numpy(recipe(trial_pictures(1)[0])).expand(least, -1, -1, -1)
        activation = torch_activation(pick_output(spec, forward(trial.clone().requires_grad_())))
    program = Program(call, recipe, NO_GRADIENTS, least, most, activation)
    return BlackBoxModel(spec, program, Origin(digest, libraries=["torch"]))


def _batch_range(exported: Any, side: Any) -> tuple[int, int | None]:
    if isinstance(side, int):
        return side, side
    allowed = exported.range_constraints[side.node.expr]
    return max(1, int(allowed.lower)), int(allowed.upper) if allowed.upper.is_Integer else None


def _load_on_cpu(path: Path) -> tuple[Any, bool]:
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
