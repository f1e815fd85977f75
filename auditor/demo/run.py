"""Builds the demo and audits it with the real pipeline."""

import shutil
from contextlib import chdir
from pathlib import Path

from filelock import FileLock

from auditor.demo.build import build_demo
from auditor.engine import run_audit
from auditor.planning import download
from auditor.record.bundle import Bundle, open_bundle
from auditor.record.writing import check_destination
from auditor.runtime.device import choose_device
from auditor.runtime.store import cache_folder
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec


def run_demo(out: Path, *, plant: bool, device: str = "auto") -> tuple[Bundle, Path]:
    """Return the bundle, and the folder in the cache that holds the demo's inputs."""
    check_destination(out)
    choose_device(device)
    download(None)
    folder = cache_folder() / "demo" / ("planted" if plant else "unplanted")
    folder.parent.mkdir(parents=True, exist_ok=True)
    destination = out.resolve()
    with FileLock(folder.with_suffix(".lock")):
        shutil.rmtree(folder, ignore_errors=True)
        spec = load_spec(build_demo(folder, plant=plant))
        with chdir(folder):
            run_audit(_with_relative_paths(spec), destination, device=device)
    return open_bundle(out), folder


def _with_relative_paths(spec: Spec) -> Spec:
    """Keeps the cache's place out of the bundle, so that the record is the same anywhere."""
    model = spec.model.model_copy(update={"weights": Path("model.safetensors")})
    data = spec.data.model_copy(update={"audit": Path("audit"), "train": Path("train")})
    return spec.model_copy(update={"model": model, "data": data})
