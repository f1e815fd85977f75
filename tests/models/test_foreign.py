"""What cannot be audited is called by its name, with the route if there is one."""

import sys
import types
import zipfile

import pytest
import torch
import torchvision
import transformers
from torch import nn

from auditor.errors import InputError
from auditor.first_spec.model_guess import model_keys
from tests.models.helpers import (
    ANIMALS,
    SMALL,
    Step,
    function,
    live,
    loaded,
    program,
    small_cnn,
)

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
KINDS = [
    {"kind": "timm", "name": "resnet18"},
    {"kind": "transformers"},
    {"kind": "onnx"},
    {"kind": "exported"},
    {"kind": "python", "name": "tests.models.helpers:small_cnn"},
]


def keras(file, _):
    with zipfile.ZipFile(file, "w") as archive:
        for name in ("metadata.json", "config.json", "model.weights.h5"):
            archive.writestr(name, "{}")


def ultralytics(task):
    def save(file, monkeypatch):
        for name in ("ultralytics", "ultralytics.nn", "ultralytics.nn.tasks"):
            monkeypatch.setitem(sys.modules, name, module := types.ModuleType(name))
        setattr(module, task, network := type(task, (nn.Module,), {"__module__": name}))
        torch.save({"epoch": -1, "model": network()}, file)

    return save


@pytest.mark.parametrize(
    ("save", "message"),
    [
        (keras, r"is a Keras model.*format='onnx'.*kind: onnx"),
        (lambda file, _: file.write_bytes(b"\x89HDF\r\n\x1a\n"), "Keras.*kind: onnx"),
        (lambda file, _: file.write_bytes(b"\x1c\0\0\0TFL3"), "TensorFlow Lite.*kind: onnx"),
        (ultralytics("ClassificationModel"), "Ultralytics YOLO classifier.*format=onnx"),
        (ultralytics("DetectionModel"), "Ultralytics YOLO model, and an object detector"),
    ],
)
def test_a_file_of_another_library_under_any_kind(tmp_path, monkeypatch, save, message):
    save(tmp_path / "best.pt", monkeypatch)
    for keys in KINDS:
        with pytest.raises(InputError, match=rf"line \d+.*best\.pt .*{message}"):
            loaded(tmp_path, weights="best.pt", classes=ANIMALS, **keys)
    with pytest.raises(InputError, match=message):
        model_keys(str(tmp_path / "best.pt"), None, None)


def test_the_users_own_function_may_load_such_a_file(tmp_path):
    keras(tmp_path / "m.keras", None)
    (tmp_path / "net.py").write_text("def build(): return lambda x: x.mean((2, 3))")
    keys = {"kind": "python", "name": "net:build", "preprocessing": SMALL, "classes": ANIMALS}
    assert loaded(tmp_path, weights="m.keras", **keys).info.classes == ANIMALS


def test_a_detector_in_each_form(tmp_path):
    transformers.YolosConfig(architectures=["YolosForObjectDetection"]).save_pretrained(
        tmp_path / "d"
    )
    state = {"backbone.body.conv1.weight": torch.ones(1), "roi_heads.fc6.weight": torch.ones(1)}
    torch.save(state, tmp_path / "w.pth")
    anchors = nn.Sequential(small_cnn()[:4], nn.Flatten(2)).eval()
    with torch.device("meta"):
        ssd = torchvision.models.detection.ssd300_vgg16(weights_backbone=None)
    for load in (
        lambda: loaded(tmp_path, kind="transformers", weights="d"),
        lambda: loaded(tmp_path, kind="torchvision", name="fasterrcnn_resnet50_fpn"),
        lambda: loaded(tmp_path, kind="timm", name="test_resnet", weights="w.pth"),
        lambda: live(tmp_path, ssd, preprocessing=None),
        lambda: program(tmp_path, "onnx", anchors, preprocessing=None),
        lambda: program(tmp_path, "exported", anchors),
        lambda: function(tmp_path, "[{'boxes': one, 'scores': one} for one in x]"),
        lambda: function(tmp_path, "dict.fromkeys(['boxes', 'labels', 'scores'], x)"),
    ):
        with pytest.raises(InputError, match=r"an object detector.*kind: predictions"):
            load()


def test_a_classifier_that_also_gives_a_box(tmp_path):
    both = Step(lambda scores: {"box": scores[:, :2], "logits": scores})
    assert live(tmp_path, nn.Sequential(small_cnn(), both)).info.classes == ANIMALS
