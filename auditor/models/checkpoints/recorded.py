"""What a checkpoint records beside its weights: its architecture, classes and preprocessing."""

import argparse
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from auditor.errors import InputError
from auditor.spec.base import Fraction
from auditor.spec.model import Positive, Preprocessing

_OUR_KEY = "auditor_recorded"
_CLASS_KEYS = (
    *("class_to_idx", "idx_to_class", "id2label", "label2id"),
    *("classes", "CLASSES", "class_names", "label_names", "labels", "names"),
)
_SIZE_KEYS = ("crop_size", "img_size", "image_size", "input_size", "imgsz")
_THRESHOLD_KEY = re.compile(
    r"((best|optimal|decision|classification|operating|multi_?label|(per_)?(class|label))_)?"
    r"thresh(old)?s?"
)
_MULTI_LABEL = re.compile(r"multi[-_ ]?label([-_ ]classification)?", re.IGNORECASE)
_NOT_SETTINGS = re.compile("optimizer|sched|callbacks|loops")
_MEAN_PREFIXES = ("", "norm_", "img_", "image_", "pixel_")
_LIBRARY_DEFAULTS = ("pretrained_cfg", "default_cfg")


class Recorded(BaseModel, frozen=True):
    library: Literal["timm", "torchvision"] | None = None
    """Whose training script wrote the settings, so that we know what each one means."""
    architecture: str | None = None
    arguments: dict[str, Any] = {}
    class_count: int | None = None
    preprocessing: Preprocessing = Preprocessing()
    crop_share: Positive | None = None
    crop_mode: str | None = None
    classes: list[str] | None = None
    multi_label: bool = False
    label_threshold: Fraction = 0.5
    """The one at which timm's script gave each label."""
    threshold: float | list[float] | dict[str, float] | None = None
    """Other than 0.5: one, or one for each output. It does not say whether it ships."""
    mentions: dict[str, list[list[float]]] = {}
    """Each `size`, `mean` and `std` in another trainer's settings, whose use we cannot know."""

    def thresholds_for(self, names: Sequence[str]) -> list[float] | None:
        """Return one for each of these outputs. A list of another length is a sweep or a curve."""
        if isinstance(self.threshold, dict):
            own = self.classes if self.classes and len(self.classes) == len(names) else names
            if self.threshold.keys() & {*own}:
                return [self.threshold.get(name, 0.5) for name in own]
        found = list(at.values()) if isinstance(at := self.threshold, dict) else at
        found = [found] * len(names) if isinstance(found, float) else found
        return found if found and len(found) == len(names) else None

    def with_rule_from(self, config: Mapping[str, Any], where: str) -> "Recorded":
        """Add the task and the thresholds in a folder's config.json. Its library reads the rest."""
        rule = {"multi_label": _is_multi_label(config), "threshold": _threshold(config)}
        rule["label_threshold"] = config.get("multilabel_threshold")
        return _validated(self.model_dump() | {k: v for k, v in rule.items() if v}, where)

    def as_metadata(self) -> dict[str, str]:
        """For a safetensors file of weights that are trained further from these."""
        return {} if self == NOTHING else {_OUR_KEY: self.model_dump_json(exclude_defaults=True)}


NOTHING = Recorded()


def recorded_in(content: Any, where: str) -> Recorded:
    """`content` is a loaded checkpoint, or a file's metadata."""
    if not isinstance(content, Mapping):
        return NOTHING
    fields: dict[str, Any] = {"classes": _classes(content), "threshold": _threshold(content)}
    fields["multi_label"] = _is_multi_label(content)
    mentions: dict[str, list[list[float]]] = {}
    # What training set comes after the defaults that it began from.
    for name, section in sorted(_sections(content), key=lambda s: s[0] not in _LIBRARY_DEFAULTS):
        if "crop_pct" in section or (name == "args" and {"arch", "version"} <= content.keys()):
            found = _from_timm(section)
        else:
            # torchvision's script has none of these, but a changed copy of it may.
            for key, values in _mentions(section):
                mentions.setdefault(key, []).append(values)
            if "val_crop_size" not in section:
                continue
            found = _from_torchvision(section)
        found["preprocessing"] = fields.get("preprocessing", {}) | _set(found["preprocessing"])
        fields |= _set(found)
    return _validated(content.get(_OUR_KEY, fields | {"mentions": mentions}), where)


def _validated(fields: Any, where: str) -> Recorded:
    try:
        return Recorded.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{where} records a setting that cannot be used, {'.'.join(map(str, problem['loc']))}: "
            f"{problem['msg']}. Save the weights alone, and state `model.preprocessing`."
        ) from None


def _classes(content: Mapping[str, Any]) -> list[str] | None:
    """Return class names in output order, from a list or from a mapping either way round."""
    for key in _CLASS_KEYS:
        for _, section in _sections(content):
            names = _plain(section.get(key))
            if isinstance(names, Mapping):
                to_number = all(type(value) is int for value in names.values())
                places = {str(v): k for k, v in names.items()} if to_number else {}
                places = places or {str(k): v for k, v in names.items()}
                names = [places.get(str(place)) for place in range(len(names))]
            if isinstance(names, list) and len(names) > 1 and {*map(type, names)} == {str}:
                return names
    return None


def _is_multi_label(content: Mapping[str, Any]) -> bool:
    return any(
        _MULTI_LABEL.fullmatch(_name(section.get(key)) or "")
        for _, section in _sections(content)
        for key in ("task", "problem_type")
    )


def _threshold(content: Mapping[str, Any]) -> Any:
    for _, section in _sections(content):
        for key in filter(_THRESHOLD_KEY.fullmatch, (k for k in section if isinstance(k, str))):
            if isinstance(found := _plain(section[key]), Mapping):
                found = {str(name): _plain(value) for name, value in found.items()}
                values = list(found.values())
            else:
                values = found if isinstance(found, list) else [found]
            are_shares = all(type(value) in (int, float) and 0 <= value <= 1 for value in values)
            if are_shares and {*values} - {0, 0.5, 1}:
                return found
    return None


def from_text(metadata: Mapping[str, str]) -> dict[str, Any]:
    """safetensors and ONNX metadata hold only text, so lists and mappings are written as JSON."""
    content: dict[str, Any] = dict(metadata)
    for key, text in metadata.items():
        with suppress(ValueError, RecursionError):
            content[key] = json.loads(text)
    return content


def _sections(content: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    content = vars(content) if isinstance(content, argparse.Namespace) else content
    if not isinstance(content, Mapping) or depth > 3:
        return
    # A buffer called `mean` is part of the network, and no setting.
    if not any(str(key).endswith("weight") and hasattr(content[key], "shape") for key in content):
        yield name, content
    for key, value in content.items():
        if isinstance(key, str) and not _NOT_SETTINGS.search(key):
            yield from _sections(value, key, depth + 1)


def _from_timm(section: Mapping[str, Any]) -> dict[str, Any]:
    """The `args` of timm's train.py, or a data configuration of timm's."""
    section = {key: _plain(value) for key, value in section.items()}
    size = section.get("input_size") or section.get("img_size")
    channels = section.get("in_chans") or section.get("chans")
    if isinstance(size, list) and len(size) == 3:
        channels, *size = size
    arguments = {"global_pool": section.get("gp"), "bn_eps": section.get("bn_eps")}
    further = section.get("model_kwargs")
    return {
        "library": "timm",
        "architecture": _name(section.get("model")),
        "arguments": _set(arguments) | (dict(further) if isinstance(further, Mapping) else {}),
        # In a published configuration it counts the published head's outputs.
        "class_count": section.get("num_classes") if "model" in section else None,
        "label_threshold": section.get("multilabel_threshold"),
        "crop_share": section.get("crop_pct"),
        "crop_mode": section.get("crop_mode"),
        "preprocessing": {
            "size": size,
            "channels": "grey" if channels == 1 else None,
            **{key: section.get(key) for key in ("mean", "std", "interpolation")},
        },
    }


def _from_torchvision(section: Mapping[str, Any]) -> dict[str, Any]:
    """The `args` of torchvision's reference script."""
    section = {key: _plain(value) for key, value in section.items()}
    return {
        "library": "torchvision",
        "architecture": _name(section.get("model")),
        "preprocessing": {
            "size": section["val_crop_size"],
            "resize": section.get("val_resize_size"),
            "interpolation": section.get("interpolation"),
            # The script has no setting for these, whatever the published weights were trained with.
            "mean": [0.485, 0.456, 0.406],
            "std": [0.229, 0.224, 0.225],
        },
    }


def _mentions(section: Mapping[str, Any]) -> Iterator[tuple[str, list[float]]]:
    for key in _SIZE_KEYS:
        if sides := _numbers(section.get(key)):
            yield "size", sorted(sides)[1:] if len(sides) == 3 else sides
    for prefix in _MEAN_PREFIXES:
        mean, std = (_numbers(section.get(prefix + key)) for key in ("mean", "std"))
        if mean and std:
            yield from (("mean", mean), ("std", std))


def _numbers(value: Any) -> list[float] | None:
    values = plain if isinstance(plain := _plain(value), list) else [plain]
    return values if 1 <= len(values) <= 3 and {*map(type, values)} <= {int, float} else None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.squeeze().tolist()
    if isinstance(value, list | tuple):
        return [item.tolist() if hasattr(item, "tolist") else item for item in value]
    return value


def _name(value: Any) -> str | None:
    return value if isinstance(value, str) else None


def _set(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Trainers leave a setting that was not given as None, or empty."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
