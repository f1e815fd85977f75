"""The errors of a model that cannot be audited as it is, and the advice that they give."""

import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

from auditor.errors import AuditorError, InputError
from auditor.runtime.batches import is_out_of_memory
from auditor.spec.schema import Spec

MULTI_LABEL = (
    "the model is multi-label: it scores each class on its own. Set `model.task: multi-label`."
)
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


class BadOutputError(InputError):
    """The model gave something other than class scores for one image of a batch."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


class MultiLabelError(InputError):
    """The model plainly scores each class on its own, and the spec does not say so."""


@contextmanager
def blamed_on_input(where: str, what: str, fix: str) -> Iterator[None]:
    """Report a failure in the user's model, or in the library that reads it, as bad input."""
    try:
        yield
    except (AuditorError, MemoryError):
        raise
    except Exception as error:
        if is_out_of_memory(error):  # A smaller batch may yet fit.
            raise
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{where}: {what} ({type(error).__name__}: {cause}). {fix}") from error


def ordinal_advice(spec: Spec, *, probabilities: bool = False) -> str:
    """For a model with one output fewer than classes: a wrapper that scores each grade."""
    imports, file = ["import numpy as np"], spec.model.file or spec.model.weights
    load = "network = ...  # Load your model here."
    call = "np.asarray(network(batch))  # From a float32 NCHW array to its outputs."
    if spec.model.kind == "onnx" and file:
        name = os.path.relpath(file, spec.folder)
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
