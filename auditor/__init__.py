"""The Python API. Every other module is private and may change."""

from auditor.errors import AuditorError, InputError, VerificationError
from auditor.version import __version__

__all__ = ["AuditorError", "InputError", "VerificationError", "__version__"]
