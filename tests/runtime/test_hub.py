import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest

from auditor.errors import InputError
from auditor.runtime.hub import model_folder

COMMIT = "a" * 40
TOKENIZER = {"tokenizer_config.json": {}, "tokenizer.json": {}}
SHARDS = ["model-1.safetensors", "model-2.safetensors"]
MODELS = {
    "timm": {"config.json": {"pretrained_cfg": {}}, "model.safetensors": {}},
    "sharded scorer": {
        "config.json": {"vision_config": {}},
        "preprocessor_config.json": {},
        "model.safetensors.index.json": {"weight_map": dict(zip("ab", SHARDS, strict=True))},
        **{shard: {} for shard in SHARDS},
        **TOKENIZER,
    },
    "embedder": {
        "config.json": {},
        "pytorch_model.bin": {},
        "modules.json": [
            {"path": "", "type": "Transformer"},
            {"path": "1_Pooling", "type": "Pooling"},
            {"path": "2_Normalize", "type": "Normalize"},
        ],
        "sentence_bert_config.json": {},
        "1_Pooling/config.json": {},
        **TOKENIZER,
    },
}


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """The folder of a model that another program put in the cache, on a machine that is offline."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))

    def unreachable(*_, **__):
        raise OSError("no network")

    for name in ("get_hf_file_metadata", "model_info", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, unreachable)
    repository = tmp_path / "models--owner--model"
    (repository / "refs").mkdir(parents=True)
    (repository / "refs/main").write_text(COMMIT, encoding="utf-8")
    return repository / "snapshots" / COMMIT


@pytest.mark.parametrize("model", MODELS)
def test_a_whole_model_is_used_and_a_part_is_not(snapshot, model):
    for name, content in MODELS[model].items():
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).write_text(json.dumps(content), encoding="utf-8")
    assert model_folder("owner/model", where="here") == snapshot
    for name in MODELS[model]:
        aside = (snapshot / name).rename(snapshot.parent / "aside")
        with pytest.raises(InputError, match=r"here: owner/model is not whole.*auditor download"):
            model_folder("owner/model", where="here")
        aside.rename(snapshot / name)


class Mirror(BaseHTTPRequestHandler):
    """Serves a model's files, a description that names another commit, and no tree listing."""

    def do_HEAD(self):
        files = self.server.files
        listing = {
            "id": "owner/model",
            "sha": "b" * 40,
            "siblings": [{"rfilename": n} for n in files],
        }
        pages = {"/api/models/owner/model": listing} | {
            f"/owner/model/resolve/{revision}/{name}": content
            for name, content in files.items()
            for revision in ("main", COMMIT)
            if name != self.server.lost
        }
        body = json.dumps(pages.get(self.path)).encode()
        self.send_response(200 if self.path in pages else 404)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.fixture
def mirror():
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "lost"), [("sharded scorer", SHARDS[1]), ("embedder", "tokenizer.json")]
)
def test_a_mirror_with_no_tree_listing_gives_the_whole_model(mirror, tmp_path, model, lost):
    def fetch():
        code = "from auditor.runtime.hub import model_folder; model_folder('owner/model', where='')"
        settings = {
            "HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}",
            "HF_HUB_CACHE": str(tmp_path),
            "HF_HUB_OFFLINE": "0",
            "NO_PROXY": "127.0.0.1",
        }
        command = [sys.executable, "-c", code]
        return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)

    mirror.files = MODELS[model] | {"onnx/config.json": {}, "pytorch_model.bin": {}}
    mirror.lost = lost
    assert "could not be downloaded" in fetch().stderr
    mirror.lost = None
    assert (done := fetch()).returncode == 0, done.stderr
    folder = tmp_path / "models--owner--model/snapshots" / COMMIT
    fetched = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    assert fetched == set(MODELS[model])
    mirror.files = {}
    assert fetch().returncode == 0
