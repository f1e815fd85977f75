import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the real models, so that no demo or cached vector is made twice."""
    for item in items:
        if item.get_closest_marker("real_models"):
            item.add_marker(pytest.mark.xdist_group("real_models"))


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the BAR and doctor-nurse pictures are not beside this checkout")
    return folder


def _demo(tmp_path_factory, *flags):
    out = tmp_path_factory.mktemp("demo") / "bundle"
    command = [sys.executable, "-m", "auditor", "demo", "--out", str(out), *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return out


@pytest.fixture(scope="session")
def demo_bundle(tmp_path_factory):
    """The real demo's bundle. Copy it before changing it."""
    return _demo(tmp_path_factory)


@pytest.fixture(scope="session")
def twin_bundle(tmp_path_factory):
    return _demo(tmp_path_factory, "--no-plant")
