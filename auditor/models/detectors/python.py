"""`kind: python`: a function from pictures to their boxes. This runs the user's code."""

from PIL.Image import Image
from torch import nn

from auditor.arrays import Floats
from auditor.data.boxes.catalogue import catalogue
from auditor.models.detectors.image_detector import Finder, ImageDetector
from auditor.models.detectors.live import adopt
from auditor.models.detectors.mappings import mapping_reader
from auditor.models.kinds.python import build, require_digest
from auditor.models.outputs.identity import Origin
from auditor.spec.schema import Spec


def load(spec: Spec) -> ImageDetector:
    model, digest, recorded = build(spec)
    if isinstance(model, nn.Module):
        return adopt(spec, model, digest, live=False, recorded=recorded)
    names = spec.model.classes or sorted(catalogue(spec).classes)
    read = mapping_reader(spec, names, are_numbered=bool(spec.model.classes))

    def call(_: None, picture: Image) -> Floats:
        size = picture.size  # The function may resize its picture.
        return read(model([picture]), size)

    finder = Finder(call, names, {"all": "the model's own code"})
    detector = ImageDetector(spec, finder, Origin(require_digest(spec, digest)))
    detector.box_format = spec.model.boxes or "xyxy"
    return detector
