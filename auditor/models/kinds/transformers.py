"""`kind: transformers`."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import NOTHING, Recorded
from auditor.models.checkpoints.unsupported import DETECTOR, is_detector_architecture
from auditor.models.checkpoints.weights import (
    State,
    has_one_output,
    read_checkpoint,
    require_fit,
    unwrap,
)
from auditor.models.errors import blamed_on_input
from auditor.models.kinds.image_processor import ImageProcessor
from auditor.models.outputs.heads import head_of
from auditor.models.outputs.identity import Origin
from auditor.models.preprocessing import Preprocessor, stated_recipe
from auditor.models.torch_model import TorchModel
from auditor.record.weights import shard_names, weight_files, weights_digest
from auditor.runtime import hub
from auditor.spec.schema import Spec

PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json")
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
LOCAL = {"local_files_only": True, "trust_remote_code": False}
# Some backbones are saved with a pooler, or a frozen layer's count of batches, that nothing uses.
_UNUSED = re.compile(r"\.pooler\.|\.num_batches_tracked$")
_AS_SAVED = "It must be an image classifier or a detector, as `save_pretrained` writes one."


def load(spec: Spec) -> TorchModel:
    folder = config_folder(spec)
    with quiet(), blamed_on_input(spec.where("model"), f"cannot load {folder}", _AS_SAVED):
        if is_detector_architecture(architectures(folder)):  # before its weights are fetched
            raise InputError(f"{spec.where('model')}: {spec.model.name or folder} is {DETECTOR}")
        require_classifier(spec, config := read_config(spec, folder))
    auto = transformers.AutoModelForImageClassification
    module, origin = load_network(spec, folder, config, auto)
    processor = preprocessor(spec, str(folder.absolute()), origin.recorded)
    return TorchModel(spec, module, processor, origin)


def read_config(spec: Spec, folder: Path) -> Any:
    return transformers.AutoConfig.from_pretrained(folder, **LOCAL, **spec.model.arguments)


def load_network(spec: Spec, folder: Path, config: Any, auto: Any) -> tuple[Any, Origin]:
    """`auto` is the library's class for the task."""
    weights = spec.model.weights or _fetch_weights(spec, folder)
    digest = weights_digest(weights)
    is_whole = (weights / "config.json").is_file()
    state, recorded = (None, NOTHING) if is_whole else read_checkpoint(spec, weights)
    with quiet(), blamed_on_input(spec.where("model"), f"cannot load {weights}", _AS_SAVED):
        module, report = _load_weights(
            auto, config, weights, state, spec.model.classes or recorded.classes
        )
    require_fit(
        spec,
        missing=sorted(report["missing_keys"]),
        unexpected=sorted(key for key in report["unexpected_keys"] if not _UNUSED.search(key)),
        mismatched=sorted(report["mismatched_keys"]),
    )
    return module, Origin(
        digest=digest,
        revision=folder.name if weights.parent.name == "snapshots" else None,
        classes=own_classes(module.config),
        libraries=("torch", "torchvision", "transformers"),
        config=module.config.to_json_string(),
        recorded=recorded.with_rule_from(config.to_dict(), str(folder / "config.json")),
    )


def repository(spec: Spec) -> str | None:
    """Return the repository on the hub from which this spec's model may take a file."""
    name, weights = spec.model.name, spec.model.weights
    is_whole = weights and (weights / "config.json").is_file() and _has_processor(weights)
    return None if not name or is_whole or (spec.folder / name).is_dir() else name


def architectures(folder: Path) -> list[str]:
    return json.loads((folder / "config.json").read_bytes()).get("architectures") or []


def require_classifier(spec: Spec, config: Any) -> None:
    if config.problem_type == "multi_label_classification" and config.num_labels > 1:
        head_of(spec).allow_independent_scores()
    if config.problem_type == "regression" and config.num_labels > 1:
        raise InputError(
            f"{spec.where('model')}: the model's problem_type is regression, "
            "and the audit needs a classifier."
        )
    if config.problem_type == "regression" and spec.model.outputs is None:
        raise InputError(
            f"{spec.where('model', 'outputs')}: the model's problem_type is regression, so its one "
            "output may be a logit, cut at 0, or a fit to the labels 0 and 1, cut at 0.5. Add "
            "`outputs: logits` for the first. For the second, use `kind: python` and clamp it."
        )


def own_classes(config: Any) -> list[str]:
    return [str(name) for _, name in sorted(config.id2label.items(), key=lambda p: int(p[0]))]


def preprocessor(spec: Spec, source: str | None, recorded: Recorded = NOTHING) -> Preprocessor:
    """Return the processor of a folder or a hub model, with the spec's settings laid over it."""
    stated = spec.model.preprocessing
    folder = None
    if not (stated and stated.resize and stated.size and stated.mean and stated.std):
        folder = processor_folder(spec, source)
    elif source and _has_processor(Path(source)):
        folder = Path(source)
    if folder is None:
        return stated_recipe(spec, None, recorded)
    fix = "Save it again, or state `model.preprocessing`."
    with quiet(), blamed_on_input(spec.where("model"), f"cannot use {folder}'s processor", fix):
        own = ImageProcessor(transformers.AutoImageProcessor.from_pretrained(folder, **LOCAL))
    if not stated and (own.recipe is None or recorded == NOTHING):
        return own
    recipe = stated_recipe(spec, own.recipe, recorded)
    return recipe if stated or recipe != stated_recipe(spec, own.recipe) else own


def _has_processor(folder: Path) -> bool:
    config = folder / "config.json"
    from_timm = config.is_file() and b'"pretrained_cfg"' in config.read_bytes()
    return from_timm or any((folder / name).is_file() for name in PROCESSOR_FILES)


def processor_folder(spec: Spec, source: str | None) -> Path | None:
    """A trainer often saves no processor, so the model that `name` gives is the second choice."""
    named = spec.model.name if spec.model.kind == "transformers" else None
    for place in filter(None, (source, named)):
        if not Path(place).is_absolute() and not (spec.folder / place).is_dir():
            return hub.fetch(spec, place, PROCESSOR_FILES).parent
        if _has_processor(spec.folder / place):
            return spec.folder / place
    return None


def config_folder(spec: Spec) -> Path:
    weights, name = spec.model.weights, spec.model.name
    if weights:
        folder = weights if weights.is_dir() else weights.parent
        if (folder / "adapter_config.json").is_file():
            raise InputError(
                f"{spec.where('model', 'weights')}: {folder} holds an adapter, not a whole model. "
                "Save the result of `merge_and_unload()` to a new folder."
            )
        # Beside a lone checkpoint, a config.json may as well be the training script's.
        config = folder / "config.json"
        if config.is_file() and (folder == weights or b'"model_type"' in config.read_bytes()):
            return folder
    if not name:
        raise InputError(
            f"{spec.where('model')}: give `weights`, a folder with config.json as "
            "`save_pretrained` writes it, or `name`, such as google/vit-base-patch16-224."
        )
    if (spec.folder / name / "config.json").is_file():
        return spec.folder / name
    return hub.fetch(spec, name, ["config.json"]).parent


def _fetch_weights(spec: Spec, folder: Path) -> Path:
    name = spec.model.name or ""
    if folder == spec.folder / name:
        return folder
    commit = folder.name
    found = hub.fetch(spec, name, WEIGHT_FILES, commit)
    for shard in shard_names(found) if found.suffix == ".json" else ():
        hub.fetch(spec, name, [shard], commit)
    if not _has_processor(folder):  # it counts toward the digest, so it must be there first
        hub.fetch(spec, name, PROCESSOR_FILES, commit)
    return folder


def _load_weights(
    auto: Any, config: Any, weights: Path, state: State | None, classes: list[str] | None
) -> tuple[Any, dict[str, Any]]:
    # Misfits are collected in the report, which the caller refuses.
    options = {"output_loading_info": True, "ignore_mismatched_sizes": True, "dtype": torch.float32}
    if getattr(config, "dtype", None) == torch.float64:
        options["dtype"] = torch.float64
    if state is None:
        # Load the very files that the digest covers.
        safe = weight_files(weights)[0].suffix == ".safetensors"
        module, report = auto.from_pretrained(
            weights, config=config, use_safetensors=safe, weights_only=True, **LOCAL, **options
        )
        return module, report
    if classes and len(classes) != max(config.num_labels, 2):
        config.num_labels = len(classes)
    with torch.device("meta"):
        outline = auto.from_config(config, trust_remote_code=False)
    if has_one_output(state, outline):
        config.num_labels = 1
    state = unwrap(state, outline.state_dict())
    module, report = type(outline).from_pretrained(None, config=config, state_dict=state, **options)
    return module, report


@contextmanager
def quiet() -> Iterator[None]:
    """Keep the library's load report off the console: what matters in it becomes our error."""
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()
