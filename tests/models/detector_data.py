"""A few pictures with true boxes, in each format, and specs of detectors for them."""

import json

import numpy as np
import yaml
from PIL import Image

from auditor.analyses.inputs import read_inputs
from auditor.models.loading import load_model
from auditor.spec.loading import load_spec

SIZE = (120, 80)
IDS = {"bee": 3, "ant": 7, "cat": 9}
"""In the data's order. No cat is in any picture."""
STEMS = ["007", "b", "c.v2", "d"]
OBJECTS = [
    (image, name, [left + 3 * image, 30 + image, 24, 32])
    for image in range(len(STEMS))
    for name, left in (("ant", 30), ("bee", 80))
]


def write_truth(folder):
    (folder / "images").mkdir(exist_ok=True)
    (folder / "labels").mkdir(exist_ok=True)
    (folder / "voc").mkdir(exist_ok=True)
    for n, stem in enumerate(STEMS):
        pixels = np.random.default_rng(n).integers(0, 255, (8, 12, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(SIZE).save(folder / "images" / f"{stem}.png")
        own = [(name, box) for image, name, box in OBJECTS if image == n]
        lines = [" ".join(map(str, [[*IDS].index(k), *written(b, "yolo")])) for k, b in own]
        (folder / "labels" / f"{stem}.txt").write_text("\n".join(lines))
        objects = "".join(
            f"<object><name>{name}</name><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + w}</xmax><ymax>{y + h}</ymax></bndbox></object>"
            for name, (x, y, w, h) in own
        )
        xml = f"<annotation><filename>{stem}.png</filename>{objects}</annotation>"
        (folder / "voc" / f"{stem}.xml").write_text(xml)
    (folder / "data.yaml").write_text(yaml.safe_dump({"val": "images", "names": [*IDS]}))
    coco = {
        "images": [
            {"id": 10 + n, "file_name": f"{stem}.png", "width": SIZE[0], "height": SIZE[1]}
            for n, stem in enumerate(STEMS)
        ],
        "categories": [{"id": n, "name": name} for name, n in IDS.items()],
        "annotations": [own | {"id": n} for n, own in enumerate(results(), 1)],
    }
    (folder / "truth.json").write_text(json.dumps(coco))


def written(box, form):
    (x, y, w, h), (width, height) = box, SIZE
    if form.endswith(("fractions", "yolo")):
        x, y, w, h = x / width, y / height, w / width, h / height
    if form.startswith("xywh"):
        return [x, y, w, h]
    return [x, y, x + w, y + h] if form.startswith("xyxy") else [x + w / 2, y + h / 2, w, h]


def results(image=lambda n: 10 + n, label=IDS.get, form="xywh"):
    return [
        {"image_id": image(n), "category_id": label(k), "bbox": written(box, form), "score": 0.9}
        for n, k, box in OBJECTS
    ]


def detector_spec(folder, truth="truth.json", more=None, **model):
    if not (folder / "truth.json").exists():
        write_truth(folder)
    model = {"task": "detection", "thresholds": 0.5} | model
    spec = {"version": 1, "system": {"name": "Test"}, "data": {"audit": truth}}
    spec["model"] = {key: value for key, value in model.items() if value is not None}
    if truth != "data.yaml":
        spec["data"]["images"] = "images"
    for key, value in (more or {}).items():
        spec[key] = spec.get(key, {}) | value
    (folder / "audit.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
    return load_spec(folder / "audit.yaml")


def detector(folder, module=None, **keys):
    return load_model(detector_spec(folder, **keys), module)


def saved(folder, boxes, /, **keys):
    """The inputs of an audit of these saved boxes."""
    (folder / "boxes.json").write_text(json.dumps(boxes), encoding="utf-8")
    return read_inputs(detector_spec(folder, kind="predictions", file="boxes.json", **keys))


def given(inputs):
    """The model's boxes, in the form of `OBJECTS`."""
    each = zip(inputs.data.audit.paths, inputs.outputs.detections, strict=True)
    return sorted(
        (STEMS.index(path.stem), inputs.model.info.classes[n], box)
        for path, own in each
        for n, box in zip(own.classes, own.bounds.round(6).tolist(), strict=True)
    )
