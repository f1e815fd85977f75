import argparse
import json
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from auditor.errors import InputError
from auditor.record.weights import weights_digest
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    direct,
    loaded,
    pictures,
    probabilities,
    small_batch,
    small_cnn,
)

IMAGES = pictures()
STATE = small_cnn(seed=1).state_dict()
OTHER = small_cnn(seed=2).state_dict()
EXPECTED = direct(small_cnn(seed=1), small_batch(IMAGES))


class Settings:
    pass


def prefixed(prefix, state=STATE):
    return {prefix + key: value for key, value in state.items()}


def load(folder, content=None, weights="model.ckpt", **keys):
    if content is not None:
        torch.save(content, folder / weights)
    keys = {"name": "tests.models.helpers:small_cnn", "classes": ANIMALS} | keys
    return loaded(folder, kind="python", weights=weights, preprocessing=SMALL, **keys)


OPTIMIZER = {"state": {0: {"exp_avg": torch.ones(2)}}, "param_groups": [{"lr": 0.1}]}
LAYOUTS = {
    "plain": STATE,
    "lightning": {"epoch": 3, "optimizer_states": [OPTIMIZER], "state_dict": prefixed("model.")},
    "weighted loss": {"state_dict": prefixed("net.") | {"criterion.weight": torch.ones(3)}},
    "data parallel": prefixed("module."),
    "compiled inside a wrapper": {"state_dict": prefixed("model._orig_mod.")},
    "tutorial": {"model_state_dict": STATE, "optimizer": OPTIMIZER, "loss": torch.tensor(0.2)},
    "averaged": prefixed("module.") | {"n_averaged": torch.tensor(4)},
    "nested": {"state": {"model": STATE}},
    "plain data beside": {
        "model": STATE,
        "args": argparse.Namespace(lr=0.1, out=Path("runs/1")),
        "best": np.float64(0.9),
        "counts": np.arange(3),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_checkpoints_load_as_trainers_save_them(tmp_path, layout):
    model = load(tmp_path, LAYOUTS[layout])
    np.testing.assert_allclose(probabilities(model, IMAGES), EXPECTED, atol=1e-6)
    assert model.info.weights_digest == weights_digest(tmp_path / "model.ckpt")


def test_the_format_is_read_from_the_content(tmp_path):
    save_file(STATE, tmp_path / "new.bin")
    torch.save(STATE, tmp_path / "old.safetensors", _use_new_zipfile_serialization=False)
    for name in ("new.bin", "old.safetensors"):
        model = load(tmp_path, weights=name)
        np.testing.assert_allclose(probabilities(model, IMAGES), EXPECTED, atol=1e-6)


def test_shards_load_through_their_index(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    shard_of = {key: f"part-{key[0]}.safetensors" for key in STATE}
    for name in set(shard_of.values()):
        save_file({k: v for k, v in STATE.items() if shard_of[k] == name}, folder / name)
    with pytest.raises(InputError, match="several weight files"):
        load(tmp_path, weights="shards")
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}))
    model = load(tmp_path, weights="shards")
    np.testing.assert_allclose(probabilities(model, IMAGES), EXPECTED, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ({"state_dict": OTHER, "state_dict_ema": STATE}, "state_dict_ema"),
        ({"state_dict": prefixed("model.", OTHER) | prefixed("ema.")}, "state_dict.ema"),
    ],
)
def test_a_second_network_is_never_chosen_by_guess(tmp_path, content, key):
    with pytest.raises(InputError, match="weights_key"):
        load(tmp_path, content)
    model = load(tmp_path, content, weights_key=key)
    np.testing.assert_allclose(probabilities(model, IMAGES), EXPECTED, atol=1e-6)


def test_a_head_outside_the_wrapper_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match=r"head\.weight"):
        load(tmp_path, prefixed("backbone.") | {"head.weight": torch.ones(3, 3)})


def test_a_calibration_beside_the_network_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match=r"scaler\.temperature"):
        load(tmp_path, prefixed("model.") | {"scaler.temperature": torch.ones(1)})


@pytest.mark.parametrize("kind", ["timm", "torchvision"])
def test_misfits_are_listed(tmp_path, kind):
    state = timm.create_model("resnet18", num_classes=5).state_dict()
    keys = {"kind": kind, "name": "resnet18", "weights": "w.safetensors"}
    save_file(state, tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=r"line \d+.*\n.*fc\.weight is \[5, 512\].*\[3, 512\]"):
        loaded(tmp_path, classes=ANIMALS, **keys)
    del state["fc.weight"]
    save_file(state, tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=r"missing: fc\.weight"):
        loaded(tmp_path, classes=list("abcde"), **keys)


def test_objects_are_named_and_never_unpickled(tmp_path):
    with pytest.raises(InputError, match=r"class \S*Settings.*state_dict\(\)"):
        load(tmp_path, {"model": STATE, "settings": Settings()})
    with pytest.raises(InputError, match=r"class \S*Sequential.*state_dict\(\)"):
        load(tmp_path, small_cnn())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a checkpoint"),
        (b"<html>Sign in</html>", "not a checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b'\x40\0\0\0\0\0\0\0{"cut', "cannot be read"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "model.ckpt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_half_precision_weights_run_in_single(tmp_path):
    model = load(tmp_path, small_cnn(seed=1).half().state_dict())
    assert {weight.dtype for weight in model.module.parameters()} == {torch.float32}
    np.testing.assert_allclose(probabilities(model, IMAGES), EXPECTED, atol=1e-2)


def test_double_precision_weights_are_not_rounded(tmp_path):
    model = load(tmp_path, small_cnn().double().state_dict())
    assert model.prepare(IMAGES).dtype == torch.float64


def test_weights_with_nan_are_named(tmp_path):
    with pytest.raises(InputError, match=r"NaN, in 7\.bias"):
        load(tmp_path, STATE | {"7.bias": torch.full((3,), torch.nan)})
