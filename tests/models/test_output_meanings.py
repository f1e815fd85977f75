"""What a file records of its task, and outputs that are not one for each class."""

import textwrap
from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
import torchvision
from torch import nn

from auditor.errors import InputError
from auditor.models.checkpoints.recorded import recorded_in
from auditor.models.kinds.torchvision import named_recipe
from auditor.models.preprocessing import stated_recipe
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    function,
    live,
    loaded,
    pictures,
    probabilities,
    program,
    small_batch,
    small_cnn,
    spec_for,
    tiny_vit,
    tried,
)
from tests.models.test_recorded import as_timm_trains, beside, build, timm_model


def test_timms_task_and_threshold_are_used(tmp_path):
    as_timm_trains(tmp_path, build(), task="multilabel", multilabel_threshold=0.2)
    for task in (None, "multi-label"):
        assert timm_model(tmp_path, task=task).info.thresholds == dict.fromkeys(ANIMALS, 0.2)
    stated = timm_model(tmp_path, task="multi-label", thresholds={"bee": 0.7})
    assert stated.info.thresholds == {"ant": 0.2, "bee": 0.7, "cat": 0.2}
    with pytest.raises(InputError, match="records that the model is multi-label"):
        timm_model(tmp_path, task="single-label")
    as_timm_trains(tmp_path, build(), task="classification", multilabel_threshold=0.5)
    assert timm_model(tmp_path).info.task == "single-label"


def test_a_folders_configuration_records_the_rule_too(tmp_path):
    config = {"task": "multilabel", "multilabel_threshold": 0.2}
    timm.models._hub.save_for_hf(build(), tmp_path / "timm", config, safe_serialization=True)
    assert timm_model(tmp_path, weights="timm").info.thresholds == dict.fromkeys(ANIMALS, 0.2)
    tiny_vit(tmp_path / "vit", problem_type="multi_label_classification", thresholds=[0.1] * 3)
    with pytest.raises(InputError, match=r"model\.thresholds.*threshold of 0\.1"):
        loaded(tmp_path, kind="transformers", weights="vit")


@pytest.mark.parametrize(
    "extras",
    [
        {"thresholds": [0.25, 0.5, 0.75]},
        {"best_thresholds": torch.tensor([0.25, 0.5, 0.75])},
        {"config": {"thresholds": {"cat": 0.75, "ant": np.float64(0.25)}}},
    ],
)
def test_thresholds_for_each_label_are_asked_about(tmp_path, extras):
    with pytest.raises(InputError, match=r"model\.task.*a threshold for each output"):
        beside(tmp_path, extras)
    for stated in ({}, {"ant": 0.25}):
        with pytest.raises(InputError, match=r'{"ant": 0\.25, "bee": 0\.5, "cat": 0\.75}'):
            beside(tmp_path, extras, task="multi-label", thresholds=stated)
    stated = {"ant": 0.25, "cat": 0.6}
    model = beside(tmp_path, extras, task="multi-label", thresholds=stated)
    assert model.info.thresholds == stated | {"bee": 0.5}


def test_a_sweep_of_thresholds_is_no_rule(tmp_path):
    assert beside(tmp_path, {"thresholds": np.linspace(0, 1, 11)}).info.decision is None


def test_torchvisions_script_normalises_as_for_imagenet(tmp_path):
    spec = spec_for(tmp_path, kind="torchvision", name="efficientnet_v2_l")
    own, args = named_recipe(spec), {"val_resize_size": 80, "val_crop_size": 64}
    recipe = stated_recipe(spec, own, recorded_in({"args": Namespace(**args)}, "w"))
    usual = torchvision.models.ResNet18_Weights.DEFAULT.transforms()
    assert own.mean == (0.5,) * 3
    assert (list(recipe.mean), list(recipe.std)) == (usual.mean, usual.std)
    changed = recorded_in({"args": Namespace(**args, mean=[0.1], std=[0.2])}, "w")
    with pytest.raises(InputError, match=r"records mean 0\.1"):
        stated_recipe(spec, own, changed)


def test_labels_with_no_name_are_passed_over(tmp_path):
    network, names = small_cnn(4), ["", "ant", "", "bee"]
    model = live(tmp_path, network, classes=names, task="multi-label")
    wanted = network(small_batch(pictures()))[:, [1, 3]].detach()
    assert (model.info.classes, model.output_names) == (["ant", "bee"], names)
    assert np.allclose(probabilities(model, pictures())[:, 1::2], wanted.sigmoid(), atol=1e-5)
    logits = model.logits(model.prepare(pictures())).detach()[:, 2:]
    assert np.allclose(logits[:, 1] - logits[:, 0], wanted[:, 1], atol=1e-5)
    assert "Nothing in this report covers 2 of" in model.warnings[0]


def test_the_cache_tells_which_outputs_are_passed_over(tmp_path):
    first, second = (
        beside(tmp_path, {}, task="multi-label", classes=["ant", "", "cat"]),
        timm_model(tmp_path, weights="w.ckpt", task="multi-label", classes=["", "ant", "cat"]),
    )
    assert first.fingerprint != second.fingerprint


def test_a_class_with_no_name_is_passed_over_until_it_wins(tmp_path):
    body, names = "np.outer(x.mean((1, 2, 3)), [-4, {}, 4]) + [0, -1, 0]", ["ant", "", "bee"]
    model = tried(function(tmp_path, body.format(0), classes=names))
    assert probabilities(model, pictures()).shape == (3, 2)
    model = function(tmp_path, body.format(400), classes=names)
    pictures()[0].point(lambda _: 255).save(tmp_path / "white.png")
    with pytest.raises(InputError, match=r"output 1 .* is the model's answer.*white\.png"):
        model.run([tmp_path / "white.png"])
    with pytest.raises(InputError, match="a name of its own"):
        function(tmp_path, body.format(0), classes=["ant", "", ""])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("last", [nn.Identity(), nn.Sigmoid()])
def test_the_wrapper_in_the_message_gives_an_ordinal_heads_grade(tmp_path, last):
    network, images, grades = small_cnn(3), pictures(40), list("abcd")
    network[-1].bias.data -= network(small_batch(images)).median(dim=0).values.detach()
    network[-1].bias.data -= 1e-4  # The median image must not lie on the cut.
    counts = (network(small_batch(images)) > 0).sum(dim=1).numpy()
    with pytest.raises(InputError, match="ordinal head") as error:
        program(
            tmp_path, "onnx", nn.Sequential(network, last).eval(), (1, 3, 32, 32), classes=grades
        )
    code = "\n".join(line for line in str(error.value).splitlines() if line.startswith("    "))
    (tmp_path / "ordinal.py").write_text(textwrap.dedent(code))
    keys = {"name": "ordinal:build", "outputs": "logits", "weights": "m", "classes": grades}
    model = loaded(tmp_path, kind="python", preprocessing=SMALL, **keys)
    assert len(set(counts)) > 2
    assert (probabilities(model, images).argmax(axis=1) == counts).all()


def test_a_checkpoint_that_is_one_output_short_may_be_ordinal(tmp_path):
    with pytest.raises(InputError, match="ordinal head"):
        beside(tmp_path, {}, outputs=2)
    with pytest.raises(InputError) as error:
        beside(tmp_path, {}, outputs=5)
    assert "ordinal" not in str(error.value)
