"""Keeping images and their names out of what an erasure cannot remove."""

import json
import mimetypes
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from auditor.errors import InputError
from auditor.record import bundle as layout
from auditor.record.bundle import Bundle
from auditor.record.phrases import quoted
from auditor.record.stand_ins import column_quoted
from auditor.signoff.inspection import Inspection
from auditor.signoff.manifest import in_annex, in_signatures

_TEXTS = (layout.RECORD, layout.SPEC, layout.POLICY, layout.LOG, layout.DECISIONS)
_REPORT_COPY = re.compile(r"(?:^|/)[._]*report(?: copy| ?\(?\d+\)?)?\.(?:html|pdf)[^/]*$", re.I)
"""Also what a killed write, an editor or a file manager leaves of a report."""


def refuse_private_text(bundle: Bundle, text: str, what: str) -> None:
    if name := _named_image(_image_names(bundle), text):
        raise InputError(
            f"{what} names the image {name}, and stays after the pictures are erased. "
            "Describe the picture instead."
        )
    try:
        values = bundle.private_values
    except InputError:  # A damaged annex must not stand in the way of erasing it.
        return
    if column := column_quoted(text, values):
        raise InputError(
            f"{what} quotes a value of the column {quoted(column)}, and stays after the annex is "
            "erased. Name only the column, or list it under `data.quote` and audit again."
        )


def refuse_lasting_pictures(bundle: Bundle, found: Inspection) -> None:
    """Before the first signature, while a file that somebody added can still be moved."""
    names = _image_names(bundle)
    for file in _added(found):
        path = bundle.path / file
        if _REPORT_COPY.search(file):
            fault = "is a copy of the report"
        elif (mimetypes.guess_type(file)[0] or "").startswith("image/"):
            fault = "is a picture"
        elif name := _named_image(names, path.read_text(encoding="utf-8", errors="replace")):
            fault = f"names the image {name}, and lies"
        else:
            continue
        raise InputError(
            f"{path} {fault} outside the annex. Once it is signed, `auditor erase` could not "
            f"remove it. Move it into {layout.EVIDENCE}/, or out of the bundle."
        )


def what_lasts(bundle: Bundle, found: Inspection) -> list[str]:
    """Warn of what an erasure cannot remove, because it is signed and outside the annex."""
    warnings = [
        f"{file} is not part of the annex, so `auditor erase` leaves it in the bundle."
        for file in _added(found)
    ]
    names = _image_names(bundle)
    for file in (file for file in _TEXTS if file in found.files):
        text = (bundle.path / file).read_text(encoding="utf-8", errors="replace")
        if name := _named_image(names, text):
            warnings.append(f"{file} names the image {name}, and `auditor erase` keeps that.")
    return warnings


def _added(found: Inspection) -> list[str]:
    known = {*_TEXTS, layout.RECORD_PDF}
    return [f for f in found.files if not (f in known or in_annex(f) or in_signatures(f))]


def _named_image(names: list[str], text: str) -> str | None:
    """People quote a file's own name more often than its path."""
    for name in names:
        own = PurePosixPath(name.replace("\\", "/")).name
        if own in text and re.search(rf"(?<![\w.-]){re.escape(own)}(?!\w)", text):
            return name
    return None


def _image_names(bundle: Bundle) -> list[str]:
    try:
        index = json.loads((bundle.path / layout.EVIDENCE_INDEX).read_bytes())
    except (OSError, ValueError):
        return []
    return sorted({name for name in _names_in(index) if PurePosixPath(name).suffix})


def _names_in(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(name := node.get("name"), str):
            yield name
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _names_in(child)
