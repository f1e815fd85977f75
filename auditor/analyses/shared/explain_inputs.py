"""Checks what a spec gives the explanations: layers, concept folders and a person's judgements."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from auditor.analyses.gradcam.algorithm import gradcam_layer
from auditor.analyses.shared.layers import Layer, NotAvailableError
from auditor.analyses.tcav.algorithm import LEAST_EXAMPLES, tcav_layer
from auditor.data.dataset import Dataset
from auditor.data.images.files import Reading, list_images, open_image
from auditor.data.tables.side_tables import read_answers
from auditor.errors import InputError
from auditor.instruments.images import ImageFile
from auditor.models.interface import AuditedModel
from auditor.models.torch_model import TorchModel
from auditor.record.digests import digest_file
from auditor.spec.schema import Spec

MOST_EXAMPLES = 100
LAYER_FINDERS: dict[str, Callable[..., Layer]] = {
    "gradcam_layer": gradcam_layer,
    "tcav_layer": tcav_layer,
}
_ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "1"), True),
    **dict.fromkeys(("no", "n", "false", "0"), False),
}


@dataclass(frozen=True)
class ExplainInputs:
    concepts: dict[str, dict[str, list[ImageFile]]]
    """By attribute, then by concept."""
    judgements: dict[str, dict[int, bool]]
    """By attribute, then by row of the audit data: whether the map falls on its features."""


def check_layers(spec: Spec, model: AuditedModel) -> None:
    for key, find in LAYER_FINDERS.items():
        if (name := getattr(spec.explain, key)) is not None and isinstance(model, TorchModel):
            with suppress(NotAvailableError):  # The report gives the reason.
                find(model, name, where=spec.where("explain", key))


def read_explain_inputs(spec: Spec, data: Dataset) -> ExplainInputs:
    for attribute, words in spec.features.items():
        if not words or not all(word.strip() for word in words):
            raise InputError(
                f"{spec.where('features', attribute)}: list where it shows in a picture, "
                "such as [face, hair], or remove the key."
            )
    concepts = {}
    for attribute, folders in spec.explain.concepts.items():
        if not folders:
            raise InputError(
                f"{spec.where('explain', 'concepts', attribute)}: give each concept a name and a "
                "folder of pictures, as in {female: women, male: men}."
            )
        concepts[attribute] = {
            name: _examples(
                folder, Reading.of(spec.data), spec.where("explain", "concepts", attribute, name)
            )
            for name, folder in folders.items()
        }
    judgements = read_answers(
        spec.explain.judgements,
        data,
        dict.fromkeys(spec.features, _ANSWERS),
        about="an attribute in `features`",
        where=spec.where("explain", "judgements"),
        fix="yes if its map falls on the features and no if not",
    )
    return ExplainInputs(concepts, judgements)


def _examples(folder: Path, reading: Reading, where: str) -> list[ImageFile]:
    try:
        distinct = {digest_file(path): path for path in list_images(folder)}
        chosen = sorted(distinct)[:MOST_EXAMPLES]
        files = [ImageFile(distinct[digest], digest, reading) for digest in chosen]
        for file in files:
            open_image(file.path, at_least=32)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
    except OSError as error:
        raise InputError(
            f"{where}: {error.filename} cannot be read ({error.strerror}). Fix or remove it."
        ) from error
    if len(files) < LEAST_EXAMPLES:
        raise InputError(
            f"{where}: {folder} holds {len(files)} different images. Put at least "
            f"{LEAST_EXAMPLES} there; {MOST_EXAMPLES} work best."
        )
    return files
