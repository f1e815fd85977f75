"""`kind: onnx`: a detector that Ultralytics exported. Its metadata says how to read it."""

import ast
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import torch
from PIL.Image import Image
from pydantic import Field, ValidationError
from torchvision.ops import batched_nms, box_convert

from auditor.arrays import Floats
from auditor.errors import InputError
from auditor.models.detectors.detector import names_of
from auditor.models.detectors.image_detector import Finder, ImageDetector
from auditor.models.detectors.rows import as_bounds, box_rows
from auditor.models.errors import blamed_on_input
from auditor.models.keys import model_file
from auditor.models.kinds.onnx import INPUT_TYPES, image_input, open_session
from auditor.spec.base import Fraction, Section
from auditor.spec.schema import Spec

Layout = Literal["v5", "v8", "end to end", "RT-DETR"]
_GREY = 114
_LIKELY_ENOUGH = 10
"""Candidates for each box that is kept. Suppression takes time by the square of their number."""
_WRAP_IT = "Load it in a function of your own, with `kind: python`."


class Suppression(Section):
    """Non-maximum suppression. `model.arguments` has Ultralytics' names for its settings."""

    iou: Fraction = 0.7
    max_det: Annotated[int, Field(ge=1)] = 300
    agnostic_nms: bool = False

    def kept(self, corners: Floats, scores: Floats, classes: Floats) -> Any:
        order = np.argsort(-scores, kind="stable")
        groups = np.zeros_like(classes) if self.agnostic_nms else classes
        for rows in (order[: _LIKELY_ENOUGH * self.max_det], order):
            tensors = (torch.from_numpy(column[rows]) for column in (corners, scores, groups))
            kept = rows[batched_nms(*tensors, self.iou).numpy()]
            if len(kept) >= self.max_det or len(rows) == len(order):
                break
        return kept[: self.max_det]


@dataclass(frozen=True)
class _Reader:
    layout: Layout
    size: tuple[int, int]
    """The input's width and height."""
    suppression: Suppression | None

    def frame(self, picture: Image) -> tuple[Floats, Floats]:
        """Return the picture's width and height in the input, and its left and top there."""
        if self.layout == "RT-DETR":
            return np.array(self.size), np.zeros(2, int)
        scale = min(np.divide(self.size, picture.size))
        inner = np.multiply(picture.size, scale).round().clip(1).astype(int)
        return inner, (self.size - inner) // 2

    def input(self, picture: Image) -> Floats:
        (width, height), (left, top) = self.frame(picture)
        pixels = torch.from_numpy(np.array(picture)).permute(2, 0, 1)[None].float()
        # As OpenCV's, this resize does not smooth a picture that it shrinks. Pillow's would.
        resized = torch.nn.functional.interpolate(pixels, (height, width), mode="bilinear")
        canvas = np.full((1, 3, *self.size[::-1]), _GREY, dtype=np.float32)
        canvas[..., top : top + height, left : left + width] = resized.round().numpy()
        return canvas / 255

    def boxes(self, output: Floats, picture: Image) -> Floats:
        table = (output.T if self.layout == "v8" else output).astype(np.float64)
        corners, rest = table[:, :4], table[:, 4:]
        if self.layout != "end to end":
            corners = box_convert(torch.from_numpy(corners), "cxcywh", "xyxy").numpy()
        if self.layout == "v5":
            rest = rest[:, :1] * rest[:, 1:]
        # An older RT-DETR has a score for each class, and with two classes it has six columns too.
        if self.suppression is None and rest.shape[1] == 2 and not (rest[:, 1] % 1).any():
            scores, classes = rest.T
        else:
            scores, classes = rest.max(axis=1), rest.argmax(axis=1)
        inner, start = self.frame(picture)
        scale = np.divide(inner, picture.size)
        if self.layout == "RT-DETR":
            corners = corners * np.tile(self.size, 2)
        else:
            scale[:] = min(np.divide(self.size, picture.size))
        rows = np.flatnonzero(scores != 0)  # Rows of zeros fill up a table of fixed length.
        if self.suppression:
            rows = rows[self.suppression.kept(corners[rows], scores[rows], classes[rows])]
        corners = (corners[rows] - np.tile(start, 2)) / np.tile(scale, 2)
        corners = corners.clip(0, np.tile(picture.size, 2))
        corners[:, 2:] = np.maximum(corners[:, :2], corners[:, 2:])
        return box_rows(as_bounds(corners, "xyxy"), scores[rows], classes[rows])

    def describe(self) -> dict[str, str]:
        fit = "stretched" if self.layout == "RT-DETR" else f"letterboxed with grey {_GREY}"
        outputs = f"Ultralytics' {self.layout} layout"
        if own := self.suppression:
            among = "all classes" if own.agnostic_nms else "each class"
            outputs += f", with NMS within {among} at {own.iou:g}, and the best {own.max_det} boxes"
        size = " \N{MULTIPLICATION SIGN} ".join(map(str, self.size))
        return {"input": f"RGB from 0 to 1, {fit} to {size}", "outputs": outputs}


def load(spec: Spec) -> ImageDetector:
    path, where = model_file(spec), spec.where("model")
    session, _, origin = open_session(spec)
    metadata = {k: _literal(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    own = _names(metadata.get("names"))
    if not own or not metadata.keys() & {"task", "stride"}:
        raise InputError(
            f"{where}: {path} lacks the metadata of Ultralytics' exports, so nothing says how its "
            f"boxes are laid out. {_WRAP_IT}"
        )
    if (task := metadata.get("task", "detect")) != "detect" or _has_masks(session):
        raise InputError(
            f"{spec.where('model', 'task')}: {path} is not a plain detector"
            f"{f', but for the task {task!r}' * (task != 'detect')}. For a classifier, remove this "
            f"key. To audit any other by its upright boxes: {_WRAP_IT}"
        )
    entry, output = image_input(where, path, session), session.get_outputs()[0]
    declared: list[Any] = entry.shape if len(entry.shape) == 4 else [None] * 4
    batch, channels, *sides = declared
    if not all(isinstance(side, int) for side in sides):
        sides = np.ravel(metadata.get("imgsz", ())).tolist()
    if len(sides) != 2 or channels == 1 or "int8" in entry.type:
        raise InputError(
            f"{where}: {path} takes {entry.type} of the shape {entry.shape}. Export it for RGB "
            f"pictures of one size, without `dynamic`. Or: {_WRAP_IT}"
        )

    def run(pixels: Floats) -> Floats:
        given = pixels.repeat(batch if isinstance(batch, int) else 1, axis=0)
        (found,) = session.run([output.name], {entry.name: given.astype(INPUT_TYPES[entry.type])})
        return np.asarray(found[0])

    names = names_of(spec, own)
    with blamed_on_input(where, "the model failed", "Export it again."):
        shape = run(np.zeros((1, 3, *sides))).shape
    if (layout := _layout(metadata, shape, len(names))) is None:
        raise InputError(
            f"{where}: for one image, {path} gives the shape {list(shape)}, which fits none of "
            f"Ultralytics' layouts for {len(names)} classes. {_WRAP_IT}"
        )
    reader = _Reader(layout, (sides[1], sides[0]), _suppression(spec, layout))

    def call(_: None, picture: Image) -> Floats:
        return reader.boxes(run(reader.input(picture)), picture)

    built_in = _arguments(metadata).get("conf") if _arguments(metadata).get("nms") else None
    return ImageDetector(spec, Finder(call, names, reader.describe(), built_in), origin)


def _layout(metadata: dict[str, Any], shape: tuple[int, ...], classes: int) -> Layout | None:
    """The shape alone cannot tell: v5 with one class has six columns, as two other layouts do."""
    if len(shape) != 2:
        return None
    if "task" not in metadata:
        return "v5" if shape[1] == 5 + classes else None
    # Older exports do not name their head.
    head = metadata.get("head") or metadata.get("description", "")
    if re.search("rt-?detr", str(head).partition(" trained on ")[0], re.IGNORECASE):
        return "RT-DETR" if shape[1] in (6, 4 + classes) else None
    is_final = metadata.get("end2end") or _arguments(metadata).get("nms")
    if shape[0] == 4 + classes and not (is_final and shape[1] == 6):
        return "v8"
    return "end to end" if shape[1] == 6 else None


def _suppression(spec: Spec, layout: Layout) -> Suppression | None:
    where, stated = spec.where("model", "arguments"), spec.model.arguments
    if layout not in ("v5", "v8"):
        if stated:
            raise InputError(f"{where}: this file gives its final boxes itself. Remove this key.")
        return None
    usual = {"iou": 0.45, "max_det": 1000} if layout == "v5" else {}
    try:
        return Suppression.model_validate(usual | stated)
    except ValidationError:
        raise InputError(
            f"{where}: these are the settings of NMS, as in `{{iou: 0.7, max_det: 300, "
            "agnostic_nms: false}`. The score from which a box ships is `model.thresholds`."
        ) from None


def _names(stated: Any) -> list[str]:
    if isinstance(stated, dict):
        stated = [stated.get(number, "") for number in range(len(stated))]
    return [*map(str, stated)] if isinstance(stated, list) else []


def _has_masks(session: Any) -> bool:
    return any(len(output.shape) == 4 for output in session.get_outputs()[1:])


def _arguments(metadata: dict[str, Any]) -> dict[str, Any]:
    return found if isinstance(found := metadata.get("args"), dict) else {}


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return text
