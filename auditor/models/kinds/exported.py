"""`kind: exported`: a program saved by `torch.export.save`."""

from typing import Any

import torch

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.black_box import BlackBoxModel, Program, require_raw_pixels, takes_channels_last
from auditor.models.checkpoints.files import model_file
from auditor.models.kinds.exported_file import load_on_cpu
from auditor.models.outputs.last_operation import torch_ending
from auditor.models.outputs.scores import Origin, blamed_on_input, pick_output
from auditor.models.preprocessing import stated_recipe, trial_pictures
from auditor.models.torch_model import CHECK_INPUT
from auditor.record.weights import weights_digest
from auditor.spec.schema import Spec

NO_GRADIENTS = (
    "An exported program is a flat list of operations, with no layer at which to take gradients."
)
_ON_THE_CPU = (
    "It was exported on a GPU, and may hold operations that run only there. Export it on the CPU."
)


def load(spec: Spec) -> BlackBoxModel:
    path, where = model_file(spec), spec.where("model")
    digest = weights_digest(path)
    fix = "It must be written by `torch.export.save`. For a checkpoint, name its library as `kind`."
    with blamed_on_input(where, f"{path} is not an exported program that this torch reads", fix):
        exported, was_moved = load_on_cpu(path)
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
        ending = torch_ending(pick_output(spec, forward(trial.clone().requires_grad_())))
    program = Program(call, recipe, NO_GRADIENTS, least, most, ending)
    return BlackBoxModel(spec, program, Origin(digest, libraries=["torch"]))


def _batch_range(exported: Any, side: Any) -> tuple[int, int | None]:
    if isinstance(side, int):
        return side, side
    allowed = exported.range_constraints[side.node.expr]
    return max(1, int(allowed.lower)), int(allowed.upper) if allowed.upper.is_Integer else None
