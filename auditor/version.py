"""This release, and the folders that ship with it."""

from pathlib import Path

__version__ = "0.3.0.dev0"


def shipped_folder(name: str) -> Path:
    """A clone has `templates` and `policies` beside the package, and a wheel inside it."""
    package = Path(__file__).resolve().parent
    return package / name if (package / name).is_dir() else package.parent / name
