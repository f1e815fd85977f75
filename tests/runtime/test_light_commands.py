import json
import subprocess
import sys

from auditor.runtime.store import Store
from tests.bundles import make_bundle
from tests.signoff.helpers import TODAY, run, sign

COMMANDS = """
import json, sys
from click.testing import CliRunner
from auditor.cli import main
codes = [CliRunner().invoke(main, command).exit_code for command in json.loads(sys.argv[1])]
print(json.dumps([codes, sorted({"torch", "transformers", "dask", "scipy"} & set(sys.modules))]))
"""


def test_help_gate_verify_and_cache_import_no_torch(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDITOR_CACHE", str(tmp_path / "cache"))
    bundle, key = str(make_bundle(tmp_path / "bundle").path), str(tmp_path / "key")
    run("keygen", "--name", "Example", "--out", key, "--no-passphrase")
    sign(bundle, key)
    Store().write({b"key": b"value"}, "captioner")
    trust = ["--trust", f"{key}.pub"]
    gate = ["gate", bundle, *trust, "--as-of", str(TODAY)]
    commands = [["--help"], ["run", "--help"], gate, ["verify", bundle, *trust]]
    commands += [["cache"], ["cache", "--clear"]]
    printed = subprocess.check_output([sys.executable, "-c", COMMANDS, json.dumps(commands)])
    assert json.loads(printed) == [[0, 0, 3, 0, 0, 0], []]
