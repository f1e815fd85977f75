"""Machines with no network, and with no torch."""

import shutil
import socket
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image
from skimage import data as photos

from auditor.cli import main

# Counts each attempt, and stops it before it leaves the process.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print("CONNECTION", arguments, flush=True)
        raise OSError("no network")
sys.addaudithook(refuse)
"""


@pytest.mark.real_models
@pytest.mark.slow
def test_after_a_download_a_copied_cache_needs_no_network(project):
    project.save("images/tabby/1.png", Image.fromarray(photos.chelsea()))
    project.save("images/espresso/1.png", Image.fromarray(photos.coffee()))
    spec = project.spec(
        model={"kind": "timm", "name": "resnet18.a1_in1k"},
        analyses=["keywords", "heatmaps"],
        naming={"k": 1, "null_draws": 0, "caption_tokens": 8},
    )
    downloaded = CliRunner().invoke(main, ["download", str(spec)])
    assert downloaded.exit_code == 0, downloaded.output
    # As an archive tool copies it, with no hidden file. Links stand in for gigabytes.
    shutil.copytree(
        downloaded.stdout.strip(),
        project.folder / "copied",
        ignore=shutil.ignore_patterns(".*", "blobs"),
        copy_function=lambda source, copy: Path(copy).symlink_to(Path(source).resolve()),
    )
    elsewhere = {"HF_HUB_CACHE": project.folder / "copied", "HF_HOME": project.folder / "empty"}
    process = project.start("run", spec, "--out", project.out, prelude=NO_NETWORK, **elsewhere)
    outcome = project.finish(process)
    assert "CONNECTION" not in outcome.console
    assert len(outcome.record["run"]["instruments"]) == 3
    assert outcome.record["naming"]["captions"] == 2


def test_a_first_download_with_no_network_gives_advice_without_retrying(project):
    with socket.socket() as closed:  # Bound but not listening, so that nothing else can take it.
        closed.bind(("127.0.0.1", 0))
        process = project.start(
            "download",
            HF_ENDPOINT=f"http://127.0.0.1:{closed.getsockname()[1]}",
            HF_HUB_CACHE=project.folder / "empty",
            HF_HUB_OFFLINE="0",
            NO_PROXY="127.0.0.1",
        )
        outcome = project.finish(process)
    outcome.assert_refused("could not be downloaded", "auditor download", "HF_HUB_CACHE")
    assert len(outcome.console.splitlines()) == 1


@pytest.mark.parametrize("command", ["run", "check", "init", "download", "demo"])
def test_the_reviewers_install_says_what_to_install(project, monkeypatch, command):
    monkeypatch.setitem(sys.modules, "torch", None)
    project.command(command).assert_refused(f"`auditor {command}`", "no torch", "pip install")


@pytest.mark.parametrize("command", ["run", "check"])
def test_an_oversized_table_is_refused_before_torch_is_imported(project, command):
    (project.folder / "audit.csv").write_bytes(b"path,label\n" + b"a.png,ant\n" * 1_000_001)
    spec = project.spec(data={"audit": "audit.csv"})
    prelude = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules))"
    options = ["--out", project.out] if command == "run" else []
    outcome = project.finish(project.start(command, spec, *options, prelude=prelude))
    outcome.assert_refused("limit of 1,000,000 rows", "\nFalse\n")
