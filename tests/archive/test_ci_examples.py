"""The example pipelines are valid, and their scripts hold a release until it is signed."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.bundles import CAPTION
from tests.factories import WEIGHTS
from tests.needs import tool

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "ci"
# The audit itself takes minutes, so this hands over a finished one. All else is the real command.
STAND_IN = """#!/bin/sh
if [ "$1" = run ]; then "$PYTHON" -m auditor "$@" --help > /dev/null && exec cp -R "$DRAFT" "$4"; fi
exec "$PYTHON" -m auditor "$@"
"""


def test_actionlint_accepts_the_workflow(tmp_path):
    def lint(file):
        command = [tool("actionlint"), "-shellcheck", tool("shellcheck"), file]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout

    assert lint(EXAMPLES / "github.yml") == ""
    text = (EXAMPLES / "github.yml").read_text(encoding="utf-8")
    (tmp_path / "bad.yml").write_text(text.replace("      audit:", "      id:"), encoding="utf-8")
    assert "audit" in lint(tmp_path / "bad.yml")


def test_a_release_on_github_needs_nothing_of_the_run_that_audited():
    """Re-runs end after 30 days, and artifacts expire."""
    release = yaml.safe_load((EXAMPLES / "github.yml").read_bytes())["jobs"]["release"]
    gate = next(step for step in release["steps"] if step.get("name") == "Gate")
    assert gate["env"]["AUDIT_ID"] == "${{ inputs.audit }}"
    assert not re.search("needs|artifact|cache", json.dumps(release))


def test_the_pipeline_fits_gitlabs_schema():
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.gitlab-ci"]
    subprocess.run([*command, EXAMPLES / "gitlab.yml"], check=True)


def setup_scripts(name):
    """What each job of an example runs before its work."""
    content = yaml.safe_load((EXAMPLES / name).read_bytes())
    if name == "gitlab.yml":
        jobs = (content[job]["before_script"] for job in ("audit", "release"))
        return ["\n".join(s if isinstance(s, str) else s[0] for s in job) for job in jobs]
    steps = (step for job in content["jobs"].values() for step in job["steps"])
    return [step["run"] for step in steps if step.get("name") == "Install"]


@pytest.fixture
def set_up(tmp_path):
    """Run a script with a pip that only shows what it is given, and a GitLab on loopback."""
    project = {"ci_pipeline_variables_minimum_override_role": "no_one_allowed"}

    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            known = (self.path, self.headers["PRIVATE-TOKEN"]) == ("/projects/7", "token")
            self.send_response(200 if known else 401)
            self.end_headers()
            self.wfile.write(json.dumps(project).encode())

    stand_ins = 'sudo() { :; }; apt-get() { :; }; pip() { cat "$3"; ls -d "${4%[*}"; }\n'
    tool("curl")
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        settings = {"CI_API_V4_URL": f"http://127.0.0.1:{server.server_port}", "CI_PROJECT_ID": "7"}
        settings |= {"SETTINGS_TOKEN": "token", "TMPDIR": str(tmp_path)}

        def run(script, source):
            command = ["bash", "-eo", "pipefail", "-c", stand_ins + script]
            environment = os.environ | settings | {"AUDITOR_SOURCE": source}
            return subprocess.run(command, env=environment, capture_output=True, text=True)

        yield run, project
        server.shutdown()


@pytest.mark.parametrize("name", sorted(file.name for file in EXAMPLES.glob("*.yml")))
def test_each_job_installs_the_tested_versions_of_its_commit(name, set_up, tmp_path):
    source = tmp_path / "user@host"
    (source / "packaging" / "reviewer").mkdir(parents=True)
    (source / "packaging" / "reviewer" / "pyproject.toml").touch()
    git = [tool("git"), "-C", source, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for version in ("v1", "v2"):
        (source / "constraints.txt").write_text(f"pinned for {version}\n", encoding="utf-8")
        for step in (["init"], ["add", "."], ["commit", "-m", version], ["tag", version]):
            subprocess.run([*git, *step], check=True, capture_output=True)
    scripts = setup_scripts(name)
    assert scripts
    for script in scripts:
        for address, version in ((f"git+file://{source}@v1", "v1"), (f"file://{source}", "v2")):
            done = set_up[0](script, address)
            assert (done.returncode, f"pinned for {version}" in done.stdout) == (0, True), done


def test_gitlab_releases_nothing_while_a_variable_could_swap_the_key(set_up):
    run, project = set_up
    for role in ("developer", "maintainer", None):
        project["ci_pipeline_variables_minimum_override_role"] = role
        done = run(setup_scripts("gitlab.yml")[1], f"file://{EXAMPLES.parents[1]}")
        assert (done.returncode, "could replace the trusted key" in done.stdout) == (2, True)


def github(key):
    workflow = yaml.safe_load((EXAMPLES / "github.yml").read_bytes())
    jobs = workflow["jobs"]
    scripts = (
        [step["run"] for step in jobs[job]["steps"] if "run" in step and step["name"] != "Install"]
        for job in ("audit", "release")
    )
    uploads = [s["with"]["path"] for s in jobs["audit"]["steps"] if "artifact" in s.get("uses", "")]
    settings = {"GITHUB_REF_NAME": "v1", "GITHUB_STEP_SUMMARY": "summary.md"}
    settings |= {"AUDITOR_TRUST": key.read_text(encoding="utf-8")}
    return *scripts, [*uploads, "summary.md"], workflow["env"] | settings


def gitlab(key):
    pipeline = yaml.safe_load((EXAMPLES / "gitlab.yml").read_bytes())
    audit, release = pipeline["audit"], pipeline["release"]
    uploads = [*audit["artifacts"]["paths"], *audit["artifacts"]["reports"].values()]
    settings = pipeline["variables"] | {"AUDITOR_TRUST": str(key), "CI_JOB_ID": "1"}
    return audit["script"], release["script"], uploads, settings


@pytest.mark.parametrize("system", [github, gitlab])
def test_the_whole_route(system, folder, made, tmp_path):
    audit, release, uploads, settings = system(Path(f"{made.reviewer}.pub"))
    (tmp_path / "auditor").write_text(STAND_IN, encoding="utf-8")
    (tmp_path / "auditor").chmod(0o755)
    settings |= {"AUDITOR_STORE": str(folder.place), "DRAFT": str(made.draft)}
    settings |= {"PYTHON": sys.executable, "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    def job(name, script, weights=WEIGHTS):
        (checkout := tmp_path / name).mkdir()
        shutil.copy(made.draft / "audit.yaml", checkout)
        (checkout / "model.safetensors").write_bytes(weights)
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", "\n".join(script)],
            cwd=checkout,
            env=os.environ | settings | {"RUNNER_TEMP": str(checkout), "TMPDIR": str(checkout)},
            check=False,
        ).returncode

    assert job("audit", audit) == 0
    places = [tmp_path / "audit" / name for name in uploads]
    public = [p.read_bytes() for place in places for p in (place, *place.glob("*")) if p.is_file()]
    assert len(public) >= 4
    assert not [m for m in (b"IMG_0", CAPTION.encode(), b"JFIF") if m in b"".join(public)]
    settings["AUDIT_ID"] = re.search(rb"(?:AUDIT_ID|-f audit)=(\w+)", b"".join(public))[1].decode()
    assert job("too early", release) == 4
    assert folder.put(made.first, made.reviewer)[0] == settings["AUDIT_ID"]
    assert job("other weights", release, b"retrained") == 4
    assert job("release", release) == 0
