"""The resolved spec and policy as YAML: every default stated, and the same text every time."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from auditor.spec.places import Places
from auditor.spec.schema import Spec
from auditor.spec.text import from_file_name


def spec_yaml(spec: Spec, places: Places | None = None) -> str:
    """Return the spec with its policy written out. Paths are absolute, or as `places` has them."""
    if places is None:
        return to_yaml(spec)
    keys = _plain(spec, places.shorten)
    # These hold a path or a name.
    keys["instruments"] = _shortened(keys["instruments"], places)
    keys["robustness"] = _shortened(keys["robustness"], places)
    for key in {"name", "arguments"} & keys["model"].keys():
        keys["model"][key] = _shortened(keys["model"][key], places)
    return to_yaml(keys)


def _shortened(value: Any, places: Places) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, places) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, places) for item in value]
    is_path = isinstance(value, str) and Path(value).is_absolute()
    return places.shorten(Path(value)) if is_path else value


def to_yaml(value: Any, *, one_line: bool = False) -> str:
    """Return YAML that `read_yaml_as` reads back as the same value."""
    text: str = yaml.dump(
        _plain(value),
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        default_flow_style=one_line,
        width=2**30,
    )
    # Only double-quoted text can hold this character, and there the escape means the same.
    return re.sub(r"(?m)^\.\.\.\n\Z", "", text).replace("\xa0", "\\_")


def _plain(value: Any, path_text: Callable[[Path], str] = from_file_name) -> Any:
    if isinstance(value, BaseModel):
        keys = {
            info.alias or name: _plain(getattr(value, name), path_text)
            for name, info in type(value).model_fields.items()
            if getattr(value, name) is not None or info.default is not None
        }
        if isinstance(value, Spec) and not value.model.is_detector:
            del keys["data"]["iou"]  # A classifier's spec that states it is refused.
        return keys
    if isinstance(value, dict):
        return {key: _plain(item, path_text) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, path_text) for item in value]
    return path_text(value) if isinstance(value, Path) else value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # The reader tidies pasted quotes and spaces, so text that really has them is escaped.
    tidy = text.isprintable() and unicodedata.is_normalized("NFC", text)
    delicate = not tidy or re.match(r"[“„\u2018]", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if delicate else None)


_Dumper.add_representer(str, _represent_text)
