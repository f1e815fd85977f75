"""What a test needs that pip does not install. Without it the test skips, or in CI fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from auditor.report.pdf import missing_library

TOOLS = Path(__file__).resolve().parents[1] / ".tools"
_NO_PANGO = missing_library()


def lacking(what):
    reason = f"{what} is not installed; .ci/run installs it"
    (pytest.fail if os.environ.get("TESTS_NEED_EVERYTHING") else pytest.skip)(reason)


def tool(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}{TOOLS / 'bin'}")
    return found or lacking(name)


def pango():
    if _NO_PANGO:
        lacking("Pango")


def font(family):
    """Return one of the family's files."""
    command = [tool("fc-list"), "--format", "%{file}\n", f"{family}:style=Regular"]
    files = subprocess.check_output(command, text=True).splitlines()
    return min(files) if files else lacking(f"the font {family}")


def every_script():
    for family in ("Noto Sans", "Noto Sans Arabic", "Noto Sans CJK JP"):
        font(family)
