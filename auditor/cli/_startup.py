"""Imports the libraries of an audit without Python's garbage collector looking on."""

import atexit
import gc
import sys
from contextlib import suppress
from importlib import import_module

from auditor.report import pdf_worker


def import_engine(kind: str) -> None:
    """They make a million objects that never die. Searching those for garbage, as they load and
    again at exit, would take a fifth of a cached run."""
    if "torch" in sys.modules or not gc.isenabled():  # The process is not the command's own.
        return
    pdf_worker.start_early()
    gc.disable()
    try:
        import_module("auditor.engine")
        with suppress(ImportError):  # Loading the model explains what is missing.
            import_module(f"auditor.models.{kind}_kind")
    finally:
        gc.freeze()
        gc.enable()
    atexit.register(gc.freeze)
