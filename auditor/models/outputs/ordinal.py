"""What to say of a model that has one output fewer than it has classes."""

import os
import textwrap

from auditor.models.checkpoints.files import spec_folder
from auditor.spec.schema import Spec

# Summed from the largest down, the logits peak at the number of them that are above zero.
_WRAPPER = """\
{imports}

def build():
    {load}

    def grades(batch):
        over = {call}
        steps = np.sort({logits}, axis=1)[:, ::-1]
        return np.pad(steps, ((0, 0), (1, 0))).cumsum(axis=1)

    return grades
"""


def ordinal_advice(spec: Spec, *, probabilities: bool = False) -> str:
    """Return text to append to an error, with a wrapper that gives a score for each grade."""
    imports, file = ["import numpy as np"], spec.model.file or spec.model.weights
    load = "network = ...  # Load your model here."
    call = "np.asarray(network(batch))  # From a float32 NCHW array to its outputs."
    if spec.model.kind == "onnx" and file:
        name = os.path.relpath(file, spec_folder(spec))
        imports = ["from pathlib import Path", *imports, "import onnxruntime"]
        load = (
            f"session = onnxruntime.InferenceSession(Path(__file__).parent / {name!r})\n"
            "    name = session.get_inputs()[0].name"
        )
        call = "np.vstack([session.run(None, {name: x[None]})[0] for x in batch])"
    logits = "np.log(over + 1e-7) - np.log(1 - over + 1e-7)" if probabilities else "over"
    code = _WRAPPER.format(imports="\n".join(imports), load=load, call=call, logits=logits)
    return (
        "\nWith one output fewer than classes, this may be an ordinal head, whose grade is the "
        f"number of outputs above {0.5 if probabilities else 0}. To audit one, wrap it. Save this "
        f"as ordinal.py beside the spec:\n\n{textwrap.indent(code, '    ')}\n"
        "Then set `kind: python`, `name: ordinal:build` and `outputs: logits`, name the model's "
        "file as `weights`, state `preprocessing`, and list `classes` from the lowest grade up."
    )
