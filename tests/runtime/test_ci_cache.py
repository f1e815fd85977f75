"""The example pipelines keep the folder that auditor writes to, under keys that outlive a model."""

import subprocess
from pathlib import Path

import pytest
import yaml

from auditor.runtime.store import cache_limit
from tests.needs import tool

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "ci"


@pytest.mark.parametrize("name", ["github.yml", "github-pull-request.yml"])
def test_github_restores_the_latest_cache_and_saves_it_after_any_verdict(name, monkeypatch):
    job = yaml.safe_load((EXAMPLES / name).read_bytes())["jobs"]["audit"]
    folder = job["env"]["AUDITOR_CACHE"].removeprefix("${{ github.workspace }}/")
    restore, audit, save = (
        step
        for step in job["steps"]
        if step.get("with", {}).get("path") == folder or "auditor run" in step.get("run", "")
    )
    assert (audit["name"], save["uses"]) == ("Audit", "actions/cache/save@v4")
    assert save["if"].startswith("always()")
    # GitHub never replaces a key, so each run needs its own, behind a prefix that never changes.
    prefix = restore["with"]["restore-keys"]
    assert "$" not in prefix
    assert save["with"]["key"].startswith(prefix + "${{ github.run_id }}")
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", job["env"]["AUDITOR_CACHE_LIMIT"])
    assert cache_limit() == 2e9


def test_actionlint_accepts_the_pull_request_workflow():
    file = EXAMPLES / "github-pull-request.yml"
    subprocess.run([tool("actionlint"), "-shellcheck", tool("shellcheck"), file], check=True)


def test_gitlab_has_one_cache_for_every_model():
    text = (EXAMPLES / "gitlab.yml").read_text(encoding="utf-8")
    pipeline = yaml.safe_load(text.replace("# - .cache", "- .cache"))
    cache = pipeline["audit"]["cache"]
    assert pipeline["variables"]["AUDITOR_CACHE"].removeprefix("$CI_PROJECT_DIR/") in cache["paths"]
    assert (cache["key"], cache["when"]) == ("auditor", "always")
