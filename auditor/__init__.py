"""The Python API. Every other module is private and may change."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from auditor.errors import AuditorError, InputError, VerificationError
from auditor.version import __version__

if TYPE_CHECKING:
    from auditor.engine import run_audit
    from auditor.record.bundle import open_bundle
    from auditor.spec.loading import load_spec
    from auditor.tracking.tracker import BiasTracker

__all__ = [
    "AuditorError",
    "BiasTracker",
    "InputError",
    "VerificationError",
    "__version__",
    "load_spec",
    "open_bundle",
    "run_audit",
]
# Imported on first use: reading a bundle must work where torch is not installed.
_MODULES = {
    "BiasTracker": "tracking.tracker",
    "load_spec": "spec.loading",
    "open_bundle": "record.bundle",
    "run_audit": "engine",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'auditor' has no attribute {name!r}")
    return getattr(import_module(f"auditor.{_MODULES[name]}"), name)
