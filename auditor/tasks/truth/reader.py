"""Finds a task's reader, and lists the images of class folders and of tables."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path

from auditor.data.cells import decode_value, label_codes
from auditor.data.listing import Listing, list_class_folders
from auditor.data.tables.data_table import DataTable, LabelColumns, is_class_folders
from auditor.data.truth import TruthReader
from auditor.errors import InputError
from auditor.spec.schema import Spec
from auditor.spec.text import loose
from auditor.tasks.truth.class_names import ClassMatcher


def reader_type(spec: Spec) -> type[TruthReader]:
    """Each is the `READER` in the module `truth` of its task's package."""
    package = (spec.model.task or "single-label").replace("-", "_")
    found: type[TruthReader] = import_module(f"auditor.tasks.{package}.truth").READER
    return found


def truth_reader(spec: Spec, classes: list[str]) -> TruthReader:
    return reader_type(spec)(spec, classes)


class LabelReader(TruthReader, LabelColumns):
    """For a task whose labels are the names of folders, or the cells of a table."""

    @abstractmethod
    def by_image(self, listing: Listing) -> Listing:
        """Return one entry for each image, however many rows the table gives it."""

    @cached_property
    def matcher(self) -> ClassMatcher:
        return ClassMatcher(self.classes or [])

    def listings(self, sources: dict[str, Path]) -> list[Listing]:
        spec = self.spec
        for key in ("subset", "first_pixel", "unaudited_classes"):
            if getattr(spec.data, key) not in (None, []):
                raise InputError(
                    f"{spec.where('data', key)}: this is for a detector's true boxes. Remove it, "
                    "or set `model.task: detection`."
                )
        tables: dict[Path, DataTable] = {}
        listings = []
        for split, source in sources.items():
            if is_class_folders(source):
                listings.append(_folder_listing(spec, source, self.classes, split))
            else:
                tables[source] = tables.get(source) or DataTable(spec, source, self)
                listings.append(tables[source].listing(split))
        spell_columns_alike(listings)
        return [self.by_image(listing) for listing in listings]


def spell_columns_alike(listings: list[Listing]) -> None:
    spelling = {loose(name): name for name in listings[0].columns}
    for listing in listings[1:]:
        listing.columns = {
            name if name in listings[0].columns else spelling.get(loose(name), name): cells
            for name, cells in listing.columns.items()
        }


def _folder_listing(spec: Spec, root: Path, classes: list[str] | None, split: str) -> Listing:
    listing = list_class_folders(root, classes)
    for key in ("attributes", "unit", "split", "join") if split == "audit" else ():
        if getattr(spec.data, key) and (key in ("split", "join") or not listing.has_dicom()):
            raise InputError(
                f"{spec.where('data', key)}: this needs columns, and {root} is a folder. Give "
                "data.audit as a table with the columns path, label and those that you name here."
            )
    if codes := label_codes(spec):
        listing.entries = [replace(e, label=decode_value(e.label, codes)) for e in listing.entries]
    return listing
