"""`kind: exported`: a program saved by `torch.export.save`."""

import zipfile
from typing import Any

import torch
from torch.export.passes import move_to_device_pass

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.files import model_file
from auditor.models.outputs import Origin, blamed_on_input, pick_output
from auditor.models.preprocessing import stated_recipe, trial_pictures
from auditor.models.sealed import Program, SealedModel, takes_channels_last
from auditor.models.torch_model import CHECK_INPUT, ends_in_sigmoid
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

NO_GRADIENTS = (
    "An exported program is a flat list of operations, with no layer at which to take gradients."
)


def load(spec: Spec) -> SealedModel:
    path, where = model_file(spec), spec.where("model")
    recipe = stated_recipe(spec, None)
    digest = weights_digest(path)
    fix = "It must be written by `torch.export.save`. For a checkpoint, name its library as `kind`."
    with blamed_on_input(where, f"{path} is not an exported program", fix):
        with zipfile.ZipFile(path) as archive:
            if not any(name.endswith(".json") for name in archive.namelist()):
                raise ValueError("it holds no graph")
        with path.open("rb") as file:
            exported = move_to_device_pass(torch.export.load(file), "cpu")
        module = exported.module()
    names = exported.graph_signature.user_inputs
    if len(names) != 1:
        raise InputError(f"{where}: {path} takes {len(names)} inputs. Export it with images alone.")
    example = next(node for node in exported.graph.nodes if node.name == names[0]).meta["val"]
    last = takes_channels_last(spec, example.shape, recipe)
    keywords = exported.call_spec.in_spec.child(1).context

    def forward(pixels: torch.Tensor) -> Any:
        pixels = (pixels.permute(0, 2, 3, 1) if last else pixels).to(example.dtype).contiguous()
        return module(**{keywords[0]: pixels}) if keywords else module(pixels)

    def call(batch: Floats) -> Any:
        with torch.no_grad():
            return forward(torch.from_numpy(batch))

    least, most = _batch_range(exported, example.shape[0])
    with blamed_on_input(where, "the model failed", CHECK_INPUT), torch.enable_grad():
        trial = torch.from_numpy(recipe(trial_pictures(1)[0])).expand(least, -1, -1, -1)
        sigmoid = ends_in_sigmoid(pick_output(spec, forward(trial.clone().requires_grad_())))
    program = Program(call, recipe, NO_GRADIENTS, least, most, sigmoid)
    return SealedModel(spec, program, Origin(digest, libraries=["torch"]))


def _batch_range(exported: Any, side: Any) -> tuple[int, int | None]:
    if isinstance(side, int):
        return side, side
    allowed = exported.range_constraints[side.node.expr]
    return max(1, int(allowed.lower)), int(allowed.upper) if allowed.upper.is_Integer else None
