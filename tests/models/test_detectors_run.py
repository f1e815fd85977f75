"""Detectors that the audit runs itself, against their own libraries."""

import pickle

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from skimage import data as photos
from torchvision import models
from torchvision.ops import batched_nms
from torchvision.transforms.functional import to_tensor

from auditor.analyses.inputs import read_inputs
from auditor.errors import InputError
from auditor.first_spec.model_guess import architecture
from auditor.models.detectors.image_detector import ImageDetector
from auditor.models.detectors.onnx import Suppression, _Reader
from auditor.models.worker_loader import Loader
from auditor.runtime.cache import Cache
from tests.models.detector_data import detector, detector_spec, given

WIDE = Image.fromarray(photos.chelsea()).resize((128, 64))
NAMES = {0: "ant", 1: "bee"}


def table(model, *pictures):
    """The first picture's boxes: corners, score and class."""
    own = model.run_images(pictures).detections[0]
    return np.c_[own.bounds[:, :2], own.bounds[:, :2] + own.bounds[:, 2:], own.scores, own.classes]


def their_table(found, classes):
    """`classes` gives, for each label that is a class, its position."""
    labels = found["labels"].tolist()
    rows = np.c_[found["boxes"], found["scores"], [classes.get(n, -1) for n in labels]]
    return rows[rows[:, 5] >= 0]


def post_processed(network, processor, picture, threshold):
    with torch.no_grad():
        outputs = network.eval()(**processor(images=picture, return_tensors="pt"))
    sizes = [(picture.height, picture.width)]
    return processor.post_process_object_detection(outputs, threshold, sizes)[0]


@pytest.fixture
def yolos(tmp_path):
    torch.manual_seed(0)
    config = transformers.YolosConfig(
        **{"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2},
        **{"intermediate_size": 16, "image_size": [32, 32], "num_detection_tokens": 120},
        id2label=dict(enumerate(["N/A", "ant", "hat", "bee"])),
        initializer_range=0.5,
    )
    network = transformers.YolosForObjectDetection(config)
    torch.nn.init.normal_(network.vit.embeddings.detection_tokens)
    network.class_labels_classifier.layers[-1].bias.data[2] = -99
    processor = transformers.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 64})
    for part in (network, processor):
        part.save_pretrained(tmp_path / "yolos")
    return network, processor


def test_transformers_gives_every_box_whatever_the_batch(tmp_path, yolos):
    expected = their_table(post_processed(*yolos, WIDE, 0), {1: 0, 2: 1, 3: 2})
    assert expected[:, 4].min() < 0.5
    for module in (None, yolos[0].train()):
        model = detector(tmp_path, module, kind="transformers", name="yolos")
        assert model.info.classes == ["ant", "hat", "bee"]
        np.testing.assert_allclose(table(model, WIDE, WIDE.resize((40, 90))), expected, atol=1e-4)
    with pytest.raises(InputError, match="task: detection"):
        detector(tmp_path, kind="transformers", name="yolos", task=None, thresholds=None)


def test_the_cache_and_a_worker_give_the_same_boxes(tmp_path, yolos, monkeypatch):
    keys = {"kind": "transformers", "weights": "yolos"}
    first = read_inputs(detector_spec(tmp_path, **keys), cache=Cache(tmp_path / "cache"))
    assert first.model.info.classes == ["ant", "bee"]
    assert len({len(own.scores) for own in first.outputs.detections}) > 1
    worker = pickle.loads(pickle.dumps(Loader(first.model)))("cpu")
    assert table(worker, WIDE).tolist() == table(first.model, WIDE).tolist()

    monkeypatch.setattr("auditor.analyses.inputs.try_on", lambda *_: None)
    monkeypatch.delattr(ImageDetector, "find_in")
    again = read_inputs(
        detector_spec(tmp_path, **keys, thresholds=0.9), cache=Cache(tmp_path / "cache")
    )
    assert given(again) == given(first)


def test_torchvision_keeps_low_scores_and_passes_over_the_background(tmp_path):
    torch.manual_seed(0)
    name, small = "fasterrcnn_mobilenet_v3_large_fpn", {"min_size": 64, "max_size": 128}
    small |= {"rpn_score_thresh": 0.0, "rpn_post_nms_top_n_test": 20}
    network = models.get_model(name, weights_backbone=None, num_classes=3, **small).eval()
    network.roi_heads.box_predictor.cls_score.bias.data = torch.tensor([4.0, 4, 0])
    torch.save(network.state_dict(), tmp_path / "w.pth")
    keys = {"kind": "torchvision", "name": name, "weights": "w.pth", "arguments": small}
    from_file = detector(tmp_path, **keys, classes=["ant", "bee"])
    handed = detector(tmp_path, network, kind="python", classes=["background", "ant", "bee"])
    ours = [table(model, WIDE) for model in (from_file, handed)]
    with torch.no_grad():
        assert network([to_tensor(WIDE)])[0]["labels"].unique().tolist() == [1]
        network.roi_heads.score_thresh = 0.0
        expected = their_table(network([to_tensor(WIDE)])[0], {1: 0, 2: 1})
    assert {*expected[:, 5]} == {0, 1}
    for found in ours:
        np.testing.assert_allclose(found, expected, atol=1e-4)
    network.roi_heads.score_thresh = 0.8
    with pytest.raises(InputError, match=r"drops every box under 0\.8"):
        detector(tmp_path, network, kind="python", classes=["", "ant", "bee"])


def test_init_knows_a_torchvision_checkpoint(tmp_path, monkeypatch):
    names = ["ssdlite320_mobilenet_v3_large", "ssd300_vgg16"]
    monkeypatch.setattr(models, "list_models", lambda _: names)
    with torch.device("meta"):
        keys = models.get_model(names[1], weights_backbone=None).state_dict()
    torch.save(dict.fromkeys(keys, torch.ones(1)), tmp_path / "w.pth")
    spec = detector_spec(tmp_path, kind="torchvision", weights="w.pth")
    assert architecture(spec, None) == ("torchvision", names[1])


def export(folder, output, batch=1, **metadata):
    """An ONNX file that takes 64 by 64 pixels and always gives this output."""
    values = np.repeat(np.array(output, dtype=np.float32)[None], batch, axis=0)
    graph = helper.make_graph(
        [helper.make_node("Constant", [], ["output0"], value=numpy_helper.from_array(values))],
        "detector",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [batch, 3, 64, 64])],
        [helper.make_tensor_value_info("output0", TensorProto.FLOAT, values.shape)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    helper.set_model_props(model, {k: str(v) for k, v in ({"names": NAMES} | metadata).items()})
    onnx.save(model, folder / "m.onnx")
    return {"kind": "onnx", "file": "m.onnx"}


# WIDE is halved, and 16 grey rows lie above it. The second box is a weaker copy of the first.
RAW = [[20, 30, 20, 10, 0.9, 0.1], [21, 30, 20, 10, 0.8, 0], [60, 30, 20, 10, 0.001, 0.002]]
FINAL = [[10, 25, 30, 35, 0.9, 0], [50, 25, 70, 35, 0.002, 1], [0] * 6]
FRACTIONS = [[40 / 128, 28 / 64, 40 / 128, 20 / 64], [120 / 128, 28 / 64, 40 / 128, 20 / 64]]
V8 = {"task": "detect", "stride": 32, "imgsz": [64, 64], "args": {"nms": False}}


@pytest.mark.parametrize(
    ("output", "metadata"),
    [
        ([[*r[:4], 0.5, 2 * r[4], 2 * r[5]] for r in RAW], {"stride": 32}),
        (np.transpose(RAW), V8 | {"head": "Detect", "end2end": False}),
        (np.transpose(RAW), V8 | {"batch": 2}),
        (FINAL, V8 | {"head": "Detect", "end2end": True}),
        (FINAL, V8 | {"description": "Ultralytics YOLOv10n model trained on rtdetr.yaml"}),
        (FINAL * 1 + [[0] * 6] * 3, V8 | {"args": {"nms": True}}),
        (np.c_[FRACTIONS, [0.9, 0.002], [0, 1]], V8 | {"head": "RTDETRDecoder"}),
        (np.c_[FRACTIONS, [0.9, 0.001], [0.1, 0.002]], V8 | {"description": "an rtdetr-l model"}),
    ],
)
def test_each_layout_of_ultralytics(tmp_path, output, metadata):
    model = detector(tmp_path, **export(tmp_path, output, **metadata))
    assert model.info.classes == ["ant", "bee"]
    expected = [[20, 18, 60, 38, 0.9, 0], [100, 18, 128, 38, 0.002, 1]]
    np.testing.assert_allclose(table(model, WIDE), expected, atol=1e-4)


def test_v5_with_one_class_has_six_columns_too(tmp_path):
    keys = export(tmp_path, [[20, 30, 20, 10, 0.9, 1]], stride=32, names=["ant"])
    np.testing.assert_allclose(table(detector(tmp_path, **keys), WIDE), [[20, 18, 60, 38, 0.9, 0]])


def test_an_exports_settings_and_refusals(tmp_path):
    keys = export(tmp_path, np.transpose(RAW), **V8)
    assert len(table(detector(tmp_path, **keys, arguments={"iou": 0.95}), WIDE)) == 3
    with pytest.raises(InputError, match="settings of NMS"):
        detector(tmp_path, **keys, arguments={"conf": 0.3})
    with pytest.raises(InputError, match="task: detection"):
        detector(tmp_path, **keys, task=None, thresholds=None)
    for output, metadata, message in [
        (FINAL, V8 | {"args": {"nms": True}}, "state the score"),
        (FINAL, V8 | {"task": "pose"}, "not a plain detector"),
        (FINAL, {}, "lacks the metadata"),
        (np.zeros((9, 9)), V8, "fits none"),
    ]:
        with pytest.raises(InputError, match=message):
            detector(tmp_path, **export(tmp_path, output, **metadata), thresholds=None)
    keys = export(tmp_path, FINAL, **V8 | {"args": {"nms": True, "conf": 0.3}})
    assert detector(tmp_path, **keys, thresholds=None).info.thresholds == {"ant": 0.3, "bee": 0.3}


def test_the_letterbox_is_grey_and_does_not_smooth():
    stripes = np.zeros((63, 192, 3), dtype=np.uint8)
    stripes[:, 1::3, 0] = 255  # The very columns that a bilinear resize to a third samples.
    pixels = _Reader("v8", (64, 64), None).input(Image.fromarray(stripes))[0] * 255
    assert pixels[:, :21].tolist() == pixels[:, 43:].tolist() == np.full((3, 21, 64), 114).tolist()
    assert np.unique(pixels[:, 21:42].reshape(3, -1), axis=1).tolist() == [[255], [0], [0]]


@pytest.mark.parametrize("spread", [3, 300])
def test_suppression_of_the_best_candidates_equals_that_of_all(spread):
    rng = np.random.default_rng(0)
    corners = np.tile(rng.uniform(0, spread, (400, 2)), 2) + np.array([0, 0, 10, 10])
    scores, classes = rng.uniform(size=400), rng.integers(0, 2, 400)
    expected = batched_nms(*map(torch.from_numpy, (corners, scores, classes)), 0.6)[:8]
    assert Suppression(iou=0.6, max_det=8).kept(corners, scores, classes).tolist() == [*expected]


@pytest.mark.real_models
def test_detr_gives_what_its_own_post_processing_gives(tmp_path):
    name, cat = "facebook/detr-resnet-50", Image.fromarray(photos.chelsea()).crop((0, 90, 450, 210))
    model = detector(tmp_path, kind="transformers", name=name, thresholds=0.9)
    options = {"revision": model.info.revision, "local_files_only": True}
    network = transformers.AutoModelForObjectDetection.from_pretrained(name, **options)
    processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
    labels = network.config.id2label
    classes = {n: model.info.classes.index(k) for n, k in labels.items() if k != "N/A"}
    found = table(model, cat)
    expected = their_table(post_processed(network, processor, cat, 0), classes)
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert model.info.classes[int(found[found[:, 4].argmax(), 5])] == "cat"
