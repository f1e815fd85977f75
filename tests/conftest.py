import gc
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import settings
from jinja2 import Environment

from tests import needs, pdfs

# Collecting makes millions of objects that stay, so the collector need never walk them.
gc.disable()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write tests/recording.npz afresh")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "demo_cache" in item.fixturenames:
            item.add_marker("slow")
            if "twin_bundle" not in item.fixturenames:
                item.add_marker("demo")
        if {"demo_cache", "replay"} & set(item.fixturenames):
            item.add_marker("real_models")
        # One worker takes each file, so that its fixtures are made once.
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))
    if config.getoption("record"):
        items[:] = [
            item
            for item in items
            if "replay" in item.fixturenames and "shared_data" not in item.fixturenames
        ]


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000, 10, 100)
    gc.enable()


def _empty_cache():
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUDITOR_CACHE", folder)
        patch.delenv("AUDITOR_CACHE_LIMIT", raising=False)
        yield


# No result of an earlier run or test may stand in for a broken instrument.
_fixtures_cache = pytest.fixture(
    _empty_cache, name="_fixtures_cache", autouse=True, scope="session"
)
_tests_cache = pytest.fixture(_empty_cache, name="_tests_cache", autouse=True)


@pytest.fixture(autouse=True, scope="session")
def _templates_compiled_once():
    """Compiling them is a third of a small audit."""
    compile_, compiled = Environment.compile, {}

    def once(environment, source, name=None, file=None, **options):
        if file is None or options:
            return compile_(environment, source, name, file, **options)
        if (key := (type(environment), source, name, file)) not in compiled:
            compiled[key] = compile_(environment, source, name, file)
        return compiled[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Environment, "compile", once)
        yield


@pytest.fixture(autouse=True, scope="session")
def _blank_pdfs():
    with pdfs.blank():
        yield


@pytest.fixture
def real_pdfs():
    """PDFs are laid out and signed."""
    with pdfs.real():
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the BAR and doctor-nurse pictures are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def replay(request):
    from tests import recording

    is_recording = request.config.getoption("record")
    replay = recording.Replay({} if is_recording else recording.read())
    yield replay
    if is_recording:
        replay.write()


@pytest.fixture
def replayed(replay, monkeypatch):
    """The real instruments, with the stored vectors wherever there are some."""
    replay.install(monkeypatch)


@pytest.fixture(scope="session")
def demo_cache(tmp_path_factory):
    """Empty before the demo. Its twin and its second run share it, as they would for a user."""
    return tmp_path_factory.mktemp("demo-cache")


def _demo(tmp_path_factory, cache, *flags):
    needs.pango()
    out = tmp_path_factory.mktemp("demo") / "bundle"
    command = [sys.executable, "-m", "auditor", "demo", "--out", out, *flags]
    subprocess.run(command, env=os.environ | {"AUDITOR_CACHE": str(cache)}, check=True)
    return out


@pytest.fixture(scope="session")
def demo_bundle(tmp_path_factory, demo_cache):
    """The full demo's bundle, with nothing replayed. Copy it before changing it."""
    return _demo(tmp_path_factory, demo_cache)


@pytest.fixture(scope="session")
def twin_bundle(tmp_path_factory, demo_cache):
    return _demo(tmp_path_factory, demo_cache, "--no-plant")
