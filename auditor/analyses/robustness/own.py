"""A change that the spec gives as a function. This runs the user's code."""

import inspect
from collections.abc import Sequence
from heapq import nsmallest
from pathlib import Path
from threading import Lock

from numpy.random import Generator
from PIL.Image import Image

from auditor.analyses.robustness.changes import Way
from auditor.analyses.robustness.sources import digest_of_sources
from auditor.data.dataset import Dataset
from auditor.errors import InputError
from auditor.instruments.images import ImageFile, files_of, open_checked
from auditor.models.errors import blamed_on_input
from auditor.models.kinds.python import import_beside
from auditor.record.digests import digest_bytes
from auditor.record.phrases import quoted
from auditor.spec.robustness import OwnChange
from auditor.spec.schema import Spec

_TRIED = 8
_USE = "It takes a Pillow image and a strength, and returns a Pillow image in RGB or L mode."


def load_changes(spec: Spec, data: Dataset) -> dict[str, Way]:
    """Each is tried at once, so that a fault in it stops the run before any long work."""
    rows = nsmallest(_TRIED, range(len(data)), key=data.digests.__getitem__)
    return {
        name: _load(
            name,
            own,
            folder=spec.folder,
            where=spec.where("robustness", "own", name, "function"),
            try_on=files_of(data, rows),
        )
        for name, own in spec.robustness.own.items()
        if spec.wants("robustness")
    }


def _load(
    name: str, own: OwnChange, *, folder: Path, where: str, try_on: Sequence[ImageFile]
) -> Way:
    source, _, attribute = own.function.rpartition(":")
    if not source or not attribute.isidentifier():
        raise InputError(f"{where}: name it as `module:function` or `file.py:function`. {_USE}")
    fix = "The module is looked for beside the spec, then among installed packages."
    with blamed_on_input(where, f"{own.function} cannot be loaded", fix):
        module = import_beside(source, folder)
        function = getattr(module, attribute)
        # A module may only pass on a function from another.
        code = digest_of_sources([module, inspect.getmodule(function)])
    one_at_a_time = Lock()

    def apply(image: Image, strength: float, _: Generator | None = None) -> Image:
        amount = int(strength) if strength == int(strength) else strength  # As it was typed.
        with one_at_a_time, blamed_on_input(where, f"{own.function} failed", _USE):
            changed = function(image.copy(), amount)
        if not isinstance(changed, Image):
            raise InputError(f"{where}: {own.function} returned {type(changed).__name__}. {_USE}")
        if changed.mode not in ("RGB", "L") or not min(changed.size):
            made = f"an image of mode {changed.mode} and size {changed.size}"
            raise InputError(f"{where}: {own.function} returned {made}. {_USE}")
        return changed.convert("RGB")

    # What it makes of a few pictures also shows an edit to the code or files that it uses.
    made = [
        digest_bytes(apply(image, strength).tobytes())
        for image in map(open_checked, try_on)
        for strength in own.strengths
    ]
    return Way(
        apply,
        lambda strength: f"changed by {quoted(name)} at strength {strength:g}",
        identity=(code, attribute, made),
        code=digest_bytes(f"{code} {attribute}".encode()),
    )
