import json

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

    for name in ("get_hf_file_metadata", "snapshot_download"):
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
