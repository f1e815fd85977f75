"""One module for each `model.kind`, with the parts that only it needs."""

from importlib import import_module
from types import ModuleType


def kind_module(kind: str, *, detects: bool = False) -> ModuleType:
    """Each kind imports only its own library. Some take seconds, and some are extras."""
    return import_module(f"auditor.models.{'detectors' if detects else 'kinds'}.{kind}")
