"""`kind: predictions`: the saved boxes of a detector that we never see."""

import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from auditor.arrays import Floats, Ints
from auditor.data.boxes.catalogue import Catalogue, catalogue
from auditor.data.boxes.layouts import layout_of
from auditor.data.cells import decode_value, label_codes
from auditor.data.images.files import SUFFIXES, Reading, open_image, shape_of
from auditor.errors import InputError
from auditor.models.detectors.detector import Detector
from auditor.models.detectors.results_file import Results, read_results
from auditor.models.detectors.rows import (
    NO_BOXES,
    SCORE,
    as_bounds,
    box_rows,
    first_fault,
    is_in_fractions,
)
from auditor.models.keys import model_file
from auditor.models.outputs.identity import Origin
from auditor.record.phrases import counted
from auditor.record.weights import weights_digest
from auditor.spec.model import BoxFormat
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list, from_file_name, loose, quoted
from auditor.stats.within_classes import class_rows

_BY_NUMBER = (
    "List the classes' names by their numbers from 0, with '' for a number that is no class, as "
    "in `classes: ['', person, car]`."
)


class SavedDetector(Detector):
    why_no_pixels = "The model is known only by a file of its boxes, so it cannot be run."
    box_format: BoxFormat

    def __init__(self, spec: Spec, path: Path) -> None:
        results, truth = read_results(spec, path), catalogue(spec)
        self.box_format = results.form
        names, outputs = _classes(spec, results, truth)
        steps = {"outputs": "boxes and scores, read from a file"}
        super().__init__(spec, Origin(weights_digest(path)), names, steps)
        bounds = as_bounds(results.numbers[:, :SCORE], results.form)
        rows = box_rows(bounds, results.numbers[:, SCORE], outputs)
        if fault := first_fault(rows):
            raise InputError(f"{results.where(fault[0])}: {fault[1]}")
        self.warnings = self._unnamed(results, rows, outputs)
        images, places = np.unique(results.images, return_inverse=True)
        files = _files(results, images.tolist(), truth)
        if strangers := files.count(None):
            self.warnings.append(
                f"The file of the model's boxes covers {counted(len(files), 'image')}, and the "
                f"data does not list {strangers:,} of them. The audit ignored the boxes there."
            )
        self._rows: dict[str, Floats] = {}
        for place, own in class_rows(places).items() if files else ():
            if file := files[place]:
                self._rows[file] = rows[own[outputs[own] >= 0]]

    def find(self, paths: Sequence[Path]) -> list[Floats]:
        """An image that the file leaves out has no box."""
        return [self._in_pixels(p, self._rows.get(os.path.realpath(p), NO_BOXES)) for p in paths]

    def _in_pixels(self, path: Path, rows: Floats) -> Floats:
        if not len(rows) or not is_in_fractions(self.box_format):
            return rows
        reading = Reading.of(self.spec.data)
        # Where the header cannot be read, opening the image says why.
        size = (shape_of(path, reading) or open_image(path, reading)).size
        return np.asarray(rows * [*size, *size, 1, 1])

    def _unnamed(self, results: Results, rows: Floats, outputs: Ints) -> list[str]:
        """A number that names no class is harmless only while none of its boxes would ship."""
        unnamed = outputs < 0
        ships = rows[:, SCORE] >= min(self.info.thresholds.values())
        for n in np.flatnonzero(unnamed & ships).tolist():
            raise InputError(
                f"{self.spec.where('model', 'classes')}: at {results.where(n)}, no class has the "
                f"number {results.labels[n]}. The file may count classes in another way than the "
                f"data, as with COCO's 80 and 91 numbers. {_BY_NUMBER}"
            )
        numbers = sorted({str(results.labels[n]) for n in np.flatnonzero(unnamed)})
        warning = (
            f"The file of the model's boxes has class numbers with no name: {bare_list(numbers)}. "
            "The audit ignored their boxes, whose scores are all too low to count."
        )
        return [warning] if numbers else []


def load(spec: Spec) -> SavedDetector:
    folder = spec.model.file or spec.model.weights
    return SavedDetector(spec, folder if folder and folder.is_dir() else model_file(spec))


def _classes(spec: Spec, results: Results, truth: Catalogue) -> tuple[list[str], Ints]:
    """Return the names of the outputs, and each box's output: -1 where its number has no name."""
    # Sorted, so that the record does not depend on the truth's format.
    names, labels = list(spec.model.classes or sorted(truth.classes)), dict.fromkeys(results.labels)
    by_number = _numbering(spec, {label for label in labels if isinstance(label, int)}, truth)
    outputs, codes = dict[int | str, int](), label_codes(spec)
    exact, alike = ({form(name): n for n, name in enumerate(names)} for form in (str, loose))
    for label in sorted(labels, key=str):
        if (name := by_number.get(label) if isinstance(label, int) else label) is None:
            outputs[label] = -1
            continue
        if isinstance(label, int) and spec.model.classes:
            outputs[label] = label
            continue
        name = name if name in exact else decode_value(name, codes)
        if loose(name) not in alike and spec.model.classes:
            raise InputError(
                f"{spec.where('model', 'classes')}: {results.where(results.labels.index(label))} "
                f"is of the class {quoted(name)}, which is not listed here. Add it."
            )
        if alike.setdefault(loose(name), len(names)) == len(names):
            names.append(name)
        outputs[label] = exact.get(name, alike[loose(name)])
    return names, np.array([outputs[label] for label in results.labels], dtype=np.int64)


def _numbering(spec: Spec, numbers: set[int], truth: Catalogue) -> dict[int, str]:
    """Only a COCO file gives ids that results must follow. Ultralytics has counted both ways."""
    if spec.model.classes or not numbers:
        return dict(enumerate(spec.model.classes or ()))
    names, layout = truth.category_names, layout_of(spec.data.audit).format
    if layout == "coco":
        return dict(names)
    fits = [start for start in (0, 1) if {n - start for n in numbers} <= names.keys()]
    if len(fits) == 1 and layout == "yolo":
        return {number + fits[0]: name for number, name in names.items()}
    raise InputError(
        f"{spec.where('model', 'classes')}: the model's file gives classes as numbers, from "
        f"{min(numbers)} to {max(numbers)}, and the data does not show what each stands for. "
        f"{_BY_NUMBER}"
    )


def _files(results: Results, images: list[str], truth: Catalogue) -> list[str | None]:
    """Return each image's real path. One way to name images holds for the whole file."""
    by_id = {str(key): path for key, path in truth.image_paths.items()}
    by_stem: dict[str, list[Path]] = {}
    for path in dict.fromkeys(truth.paths):
        by_stem.setdefault(_bare(from_file_name(path.stem)), []).append(path)

    def unclear(image: str, doubt: str) -> InputError:
        return InputError(
            f"{results.where(results.images.index(image))}: {quoted(image)} {doubt}. Name each "
            "image as the data does, by its id or with its folder and suffix."
        )

    def by_name(image: str) -> Path | None:
        written = PurePosixPath(image.replace("\\", "/"))
        stem = written.stem if written.suffix.lower() in SUFFIXES else written.name
        paths = by_stem.get(_bare(written.name)) or by_stem.get(_bare(stem), [])
        for count in range(1, len(written.parts) + 1 if len(paths) > 1 else 0):
            end = written.parts[-count:]
            paths = [
                p for p in paths if end in (p.parts[-count:], p.with_suffix("").parts[-count:])
            ] or paths
        if len(paths) > 1:
            raise unclear(image, f"could be {paths[0]} or {paths[1]}")
        return paths[0] if paths else None

    found = [] if results.by_file_name else [*map(by_id.get, images)]
    if None in found or not found:
        found = max(found, [*map(by_name, images)], key=lambda each: sum(map(bool, each)))
    if images and not any(found):
        raise unclear(results.images[0], "is not in the data, nor is any other image of this file")
    first: dict[Path, str] = {}
    for image, file in zip(images, found, strict=True):
        if file and first.setdefault(file, image) != image:
            raise unclear(image, f"and {quoted(first[file])} would both be {file}")
    return [os.path.realpath(file) if file else None for file in found]


def _bare(stem: str) -> str:
    """Ultralytics writes 000139.jpg as the number 139."""
    return stem.lstrip("0") if stem.isdigit() else stem
