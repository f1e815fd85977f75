"""Chromium for the tests of pages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.needs import tool


@contextmanager
def chromium():
    """The headless shell draws no window around a page, which is over half of the work."""
    program = shutil.which("chromium-headless-shell") or tool("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
