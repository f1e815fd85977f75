"""The resolved spec and policy as YAML: every default stated, and the same text every time."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from auditor.spec.rules import Policy
from auditor.spec.schema import Spec
from auditor.spec.text import from_file_name


def spec_yaml(spec: Spec) -> str:
    """Return the spec, with absolute paths and its policy written out."""
    return to_yaml(spec)


def policy_yaml(policy: Policy) -> str:
    return to_yaml(policy)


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


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return {
            info.alias or name: _plain(getattr(value, name))
            for name, info in type(value).model_fields.items()
            if getattr(value, name) is not None or info.default is not None
        }
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return from_file_name(value) if isinstance(value, Path) else value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # The reader tidies pasted quotes and spaces, so text that really has them is escaped.
    tidy = text.isprintable() and unicodedata.is_normalized("NFC", text)
    delicate = not tidy or re.match(r"[“„\u2018]", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if delicate else None)


_Dumper.add_representer(str, _represent_text)
