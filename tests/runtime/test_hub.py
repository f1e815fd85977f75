import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import timm

from auditor.errors import InputError
from auditor.record.weights import weights_digest
from auditor.runtime.hub import model_folder
from tests.models.helpers import ANIMALS, loaded, tiny_vit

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
            {"path": "2_Dense", "type": "sentence_transformers.models.Dense"},
            {"path": "3_Normalize", "type": "Normalize"},
        ],
        "sentence_bert_config.json": {},
        "1_Pooling/config.json": {},
        "2_Dense/config.json": {},
        "2_Dense/model.safetensors": {},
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
        def listing(sha, names):
            return {"id": "owner/model", "sha": sha, "siblings": [{"rfilename": n} for n in names]}

        files, stale = self.server.files, self.server.stale
        pages = {"/api/models/owner/model": listing("b" * 40, [*stale, *files])}
        if stale:
            pages[f"/api/models/owner/model/revision/{COMMIT}"] = listing(COMMIT, files)
        pages |= {
            f"/owner/model/resolve/{revision}/{name}": content
            for name, content in files.items()
            for revision in ("main", COMMIT)
            if name != self.server.lost
        }
        body = json.dumps(pages.get(self.path, {})).encode()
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
    ("model", "lost", "stale"),
    [
        ("sharded scorer", SHARDS[1], []),
        ("embedder", "tokenizer.json", ["deleted_since.json"]),
        ("embedder", "2_Dense/model.safetensors", []),
    ],
)
def test_a_mirror_with_no_tree_listing_gives_the_whole_model(mirror, tmp_path, model, lost, stale):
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

    unwanted = ("onnx/config.json", "pytorch_model.bin", "2_Dense/pytorch_model.bin")
    mirror.files = MODELS[model] | dict.fromkeys((*unwanted, "step-5/model.safetensors"), "")
    mirror.lost, mirror.stale = lost, stale
    assert "could not be downloaded" in fetch().stderr
    mirror.lost = None
    assert (done := fetch()).returncode == 0, done.stderr
    folder = tmp_path / "models--owner--model/snapshots" / COMMIT
    fetched = {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")}
    assert fetched == set(MODELS[model])
    (folder / lost).unlink()  # The folder stays marked as complete.
    if "model" in lost:
        assert fetch().returncode == 0
        assert (folder / lost).is_file()
    mirror.files = {}
    assert fetch().returncode == 0


class Branch(BaseHTTPRequestHandler):
    """Serves each commit's folder, and as `main` the last of them."""

    def do_HEAD(self):
        *_, revision, name = self.path.split("/")
        commit = list(self.server.commits)[-1] if revision == "main" else revision
        file = self.server.commits[commit] / name if commit in self.server.commits else None
        body = file.read_bytes() if file and file.is_file() else b""
        self.send_response(503 if self.server.is_down else 200 if body else 404)
        if not body:
            self.send_header("X-Error-Code", "EntryNotFound" if file else "RevisionNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())


@pytest.mark.parametrize("kind", ["timm", "transformers"])
def test_a_branch_is_resolved_online_and_named_offline(mirror, tmp_path, monkeypatch, kind):
    address = f"http://127.0.0.1:{mirror.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
    monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    mirror.RequestHandlerClass, mirror.commits, mirror.is_down = Branch, {}, False

    def publish(commit):
        folder = mirror.commits[commit] = tmp_path / commit
        if kind == "timm":
            network = timm.create_model("test_resnet", num_classes=3)
            timm.models._hub.save_for_hf(
                network, folder, {"label_names": ANIMALS}, safe_serialization=True
            )
        else:
            tiny_vit(folder, initializer_range=0.1 * len(mirror.commits))
        return weights_digest(folder / "model.safetensors" if kind == "timm" else folder)

    def audited(revision):
        model = loaded(tmp_path, kind=kind, name="owner/model", revision=revision)
        return model.info.revision, model.info.weights_digest, " ".join(model.warnings)

    older = publish(COMMIT)
    assert audited("main") == (COMMIT, older, "")
    newer = publish(latest := "c" * 40)
    assert audited("main") == (latest, newer, "")
    with pytest.raises(InputError, match=r"model\.revision.*at revision v9"):
        audited("v9")
    mirror.is_down = True
    assert audited(COMMIT) == (COMMIT, older, "")
    for is_offline in (False, True):
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", is_offline)
        commit, digest, warning = audited("main")
        assert (commit, digest) == (latest, newer)
        assert f"it used the cached commit {latest}" in warning
