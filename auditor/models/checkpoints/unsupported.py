"""Models that cannot be audited as they are: what each is, and the route if there is one."""

import re
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from auditor.errors import InputError

DETECTOR = (
    "an object detector or a segmenter: it gives boxes or regions. To audit its boxes, set "
    "`model.task: detection`. To audit a decision that is made from it, such as whether an image "
    "has a defect, give that decision's scores with `kind: python` or `kind: predictions`."
)
_AS_ONNX = "and use `kind: onnx`"
_OR_CODE = "Or load it in a function of your own, with `kind: python`."
_OWN_CODE = "Load it in a function of your own, with `kind: python`, or use `kind: predictions`."
_KERAS = (
    f"a Keras model. Export it with `model.export('model.onnx', format='onnx')`, {_AS_ONNX}. "
    + _OR_CODE
)
_BY_SUFFIX = {
    ".pb": f"a TensorFlow graph. Convert it with tf2onnx, {_AS_ONNX}. {_OR_CODE}",
    ".engine": f"a TensorRT engine. {_OWN_CODE}",
    **dict.fromkeys((".mlmodel", ".mlpackage"), f"a Core ML model. {_OWN_CODE}"),
}
_ULTRALYTICS = re.compile(rb"(?:ultralytics\.nn\.tasks|models\.yolo)\W{1,6}(\w*Model)")
_DETECTOR_ARCHITECTURES = re.compile(
    r"^torchvision\.models\.(detection|segmentation)\.|For\w*(ObjectDetection|Segmentation)$"
)
_DETECTOR_WEIGHTS = re.compile(
    r"(?<![^.])(roi_heads?|rpn|rpn_head|bbox_head|bbox_predictor|bbox_embed|regression_head|"
    r"box_net|decode_head|segmentation_head)\."
)
_PICKLE_BYTES = 2**22


def refuse_unsupported_format(path: Path, where: str) -> None:
    """Raise InputError for a file that no kind reads. Its content says more than its name."""
    with suppress(OSError, zipfile.BadZipFile, RuntimeError):  # Its own reader explains these.
        if what := _what_it_is(path):
            raise InputError(f"{where}: {path} is {what}")


def is_detector_architecture(names: Iterable[str]) -> bool:
    return any(map(_DETECTOR_ARCHITECTURES.search, names))


def has_detector_weights(keys: Iterable[str]) -> bool:
    return any(map(_DETECTOR_WEIGHTS.search, keys))


def has_boxes(output_names: Iterable[object]) -> bool:
    return any(re.search("box|detection|^dets$", str(name).lower()) for name in output_names)


def _what_it_is(path: Path) -> str | None:
    if path.is_dir() and (path / "saved_model.pb").is_file():
        return f"a TensorFlow SavedModel. Convert it with tf2onnx, {_AS_ONNX}. {_OR_CODE}"
    if not path.is_file():
        return _BY_SUFFIX.get(path.suffix.lower())
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the model. Run `git lfs pull`."
    if start.startswith(b"\x89HDF"):
        return f"an HDF5 file, as saved from {_KERAS}"
    if start[4:8] == b"TFL3":
        return f"a TensorFlow Lite model. Convert it with tf2onnx, {_AS_ONNX}. {_OR_CODE}"
    if start.startswith(b"PK"):
        return _what_is_zipped(path)
    is_onnx = start.startswith(b"\x08")
    return None if is_onnx else _BY_SUFFIX.get(path.suffix.lower())


def _what_is_zipped(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        names = {Path(name).name: name for name in archive.namelist()}
        if names.keys() & {"model.weights.h5", "model.weights.npz", "model.weights.json"} or (
            path.suffix.lower() == ".keras" and "config.json" in names
        ):
            return _KERAS
        if "constants.pkl" in names:
            return (
                "a TorchScript program. Save the network's `state_dict()`, or return "
                "`torch.jit.load(...)` from a function of your own, with `kind: python`."
            )
        if "data.pkl" not in names:
            return None
        # Searched as bytes: loading it would run its code.
        with archive.open(names["data.pkl"]) as pickled:
            found = _ULTRALYTICS.search(pickled.read(_PICKLE_BYTES))
    if found is None:
        return None
    if found[1] != b"ClassificationModel":
        return (
            "an Ultralytics YOLO model, and an object detector that only that library loads. "
            f"Export it to ONNX with `yolo export model=FILE format=onnx`, {_AS_ONNX} with "
            "`task: detection`."
        )
    return (
        "an Ultralytics YOLO classifier, which only that library loads. Export it to ONNX with "
        f"`yolo export model=FILE format=onnx`, {_AS_ONNX} with the preprocessing of its training."
    )
