"""Each image's objects, from COCO's, YOLO's or VOC's files."""

import json
from collections import Counter
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from auditor.data.boxes.annotations import Annotations, Box
from auditor.data.boxes.columns import ObjectColumns, image_listing, object_columns
from auditor.data.boxes.fitting import fit
from auditor.data.boxes.layouts import layout_of, read_annotations
from auditor.data.boxes.types import Objects
from auditor.data.cells import decode_value, label_codes
from auditor.data.images.files import SUFFIXES, visible_entries
from auditor.data.listing import Listing, Truth
from auditor.data.truth import TruthReader
from auditor.errors import InputError
from auditor.record.digests import digest_bytes
from auditor.record.phrases import counted
from auditor.spec.text import curly, listed, loose, quoted
from auditor.spec.yaml_reader import raise_problems
from auditor.tasks.truth.class_names import ClassMatcher, UnknownLabelError
from auditor.tasks.truth.reader import spell_columns_alike
from auditor.tasks.truth.repeated_rows import merge_rows, rows_by_image


class DetectionReader(TruthReader):
    def has_own_split(self, source: Path) -> bool:
        return bool(layout_of(source).subsets)

    def listings(self, sources: dict[str, Path]) -> list[Listing]:
        data = self.spec.data
        each = {k: read_annotations(v, data, training=k == "train") for k, v in sources.items()}
        fields = {
            name for i in each["audit"].images for box in i.boxes or () for name in box.fields
        }
        listings = []
        for split, found in each.items():
            listing = image_listing(self.spec, found, split, sorted(fields))
            listing = merge_rows(self.spec, listing, rows_by_image(listing))
            taken = [found.images[(entry.line or 0) - 1] for entry in listing.entries]
            self._add_truths(listing, replace(found, images=taken), is_audit=split == "audit")
            listing.header += sorted(fields)  # `data.ignore` may name them.
            listings.append(listing)
        spell_columns_alike(listings)
        listings[0].notes += _not_annotated([*each.values()])
        return listings

    def _add_truths(self, listing: Listing, found: Annotations, *, is_audit: bool) -> None:
        notes = listing.notes
        fitted = fit(self.spec, found, "audit" if is_audit else "training", notes)
        every = [(n, box) for n, own in enumerate(found.images) for box in own.boxes or ()]
        # Before the model is loaded, the data's own names stand in for its classes.
        classes = self.classes or sorted({box.name for _, box in every})
        positions = self._positions(found, notes, is_audit=is_audit)
        kept = [
            (image, box._replace(name=classes[positions[box.name]], bounds=bounds))
            for (image, box), bounds, is_usable in zip(
                every, fitted.bounds.tolist(), fitted.usable, strict=True
            )
            if is_usable and box.name in positions
        ]
        kept.sort(key=lambda pair: (pair[0], _stated(pair[1]), sorted(pair[1].fields.items())))
        boxes, columns = [box for _, box in kept], ObjectColumns({}, {})
        if is_audit:
            _check_counted(found, boxes, notes)
            columns = object_columns(self.spec, listing, [(listing.entries[n], b) for n, b in kept])
        counts, index = Counter(n for n, _ in kept), {name: n for n, name in enumerate(classes)}
        ends = list(accumulate((counts[n] for n in range(len(found.images))), initial=0))
        for n, image in enumerate(found.images):
            if image.boxes is not None:
                rows = slice(ends[n], ends[n + 1])
                own = ObjectColumns(*({k: v[rows] for k, v in part.items()} for part in columns))
                truth = _truth(boxes[rows], own, fitted.sizes[n], index, len(classes))
                listing.entries[n] = replace(listing.entries[n], truth=truth, remark=image.remark)

    def _positions(self, found: Annotations, notes: list[str], *, is_audit: bool) -> dict[str, int]:
        """By the data's name for a class. Those that are not audited have none."""
        counts = Counter(box.name for image in found.images for box in image.boxes or ())
        if not self.classes:
            return {name: n for n, name in enumerate(sorted(counts))}
        matcher, codes = ClassMatcher(self.classes), label_codes(self.spec)
        unaudited = {loose(name) for name in self.spec.data.unaudited_classes}
        positions, left_out, unknown = {}, [], {}
        for name in sorted(counts):
            label = decode_value(name, codes)
            try:
                positions[name] = matcher.position(label)
            except UnknownLabelError as error:
                if unaudited & {loose(name), loose(label)}:
                    left_out.append(name)
                else:
                    unknown[name] = f"{found.source}: {error}"
        if not is_audit:  # Training images serve to find overlaps, whatever else is in them.
            return positions
        if unknown:
            names = listed(unknown, each=lambda name: json.dumps(name, ensure_ascii=False))
            raise InputError(
                f"{next(iter(unknown.values()))} If the model is not meant to find such objects, "
                f"add data.unaudited_classes: [{names}]."
            )
        raise_problems(
            [
                f"{self.spec.where('data', 'unaudited_classes', n)}: the model finds {quoted(name)}"
                ", so it is audited. Take it off this list."
                for n, name in enumerate(self.spec.data.unaudited_classes)
                if matcher.find(decode_value(name, codes)) is not None
            ]
        )
        if left_out:
            names = listed(left_out, each=lambda n: f"{curly(n)} ({counts[n]:,})", last="and")
            notes.append(
                "The data marks objects for which the model has no class. These were not audited: "
                f"{names}."
            )
        for position in (n for n, count in Counter(positions.values()).items() if count > 1):
            same = (name for name, n in positions.items() if n == position)
            names = listed(same, each=curly, last="and")
            notes.append(f"The audit treated the data's labels {names} as one class.")
        return positions


def _not_annotated(splits: list[Annotations]) -> list[str]:
    """Labelling tools write nothing for an image with no objects, where false boxes may lie."""
    known = {image.path for found in splits for image in found.images}
    folders = filter(Path.is_dir, {image.path.parent for image in splits[0].images})
    files = (path for folder in folders for path in visible_entries(folder))
    if count := sum(path.suffix.lower() in SUFFIXES and path not in known for path in files):
        return [
            f"The folder of audit images holds {counted(count, 'other image')}, which the "
            "data does not list for this audit. The model was not audited on such images."
        ]
    return []


def _check_counted(found: Annotations, boxes: list[Box], notes: list[str]) -> None:
    passed_over = sum(box.is_crowd or box.is_difficult for box in boxes)
    if passed_over == len(boxes):
        raise InputError(
            f"{found.source} has no object that the model should find, in {len(found.images):,} "
            "images. Give annotated images, with objects that are neither crowds nor difficult."
        )
    if passed_over:
        notes.append(
            f"The audit did not count {passed_over:,} of the {len(boxes):,} objects in the data, "
            "which are marked as a crowd (many objects under one box) or as hard to recognise. "
            "The model is not faulted for missing such an object, or for drawing a box on it."
        )


def _stated(box: Box) -> tuple[str, list[float], bool, bool]:
    """To a hundredth of a pixel, which every format can hold."""
    bounds = [round(value, 2) + 0.0 for value in box.bounds]
    return box.name, bounds, box.is_crowd, box.is_difficult and not box.is_crowd


def _truth(
    boxes: list[Box], columns: ObjectColumns, size: tuple[int, int], index: dict[str, int], n: int
) -> Truth:
    objects = Objects(
        size,
        np.array([box.bounds for box in boxes], dtype=float).reshape(-1, 4),
        np.array([index[box.name] for box in boxes], dtype=np.int64),
        np.array([box.is_crowd for box in boxes], dtype=bool),
        np.array([box.is_difficult for box in boxes], dtype=bool),
        *columns,
    )
    labels = np.bincount(objects.classes[objects.counted], minlength=n)
    text = "no objects"
    if boxes:  # Messages quote the text, so a digest stands for the numbers.
        digest = digest_bytes(json.dumps([[*map(_stated, boxes)], columns.attributes]).encode())
        counts = Counter(box.name for box in boxes)
        text = f"{'|'.join(f'{c} {name}' for name, c in counts.items())} (boxes {digest[-16:]})"
    return Truth(tuple(labels.tolist()), text, objects)


READER = DetectionReader
