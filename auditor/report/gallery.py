"""Choosing the annex's pictures for a report, within a size that mail and browsers accept."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from PIL import Image

from auditor.errors import InputError
from auditor.record.bundle import EVIDENCE, Bundle
from auditor.record.evidence import (
    BeforeAndAfter,
    Evidence,
    MarkedImage,
    NearCopy,
    Picture,
    SceneSet,
)

_BUDGET = 6_500_000  # Characters of embedded pictures, which leaves the HTML under 10 MB.
_ROW = 6
_BRIEF = 3
"""Pictures on each side of a finding that has no card."""

Key = tuple[str, ...]


@dataclass(frozen=True)
class Photo:
    picture: Picture
    source: str
    map: str | None
    gradcam: str | None
    aspect: float
    """Width over height, bounded so that one panorama cannot squeeze its row."""

    @property
    def size(self) -> int:
        return len(self.source) + len(self.map or "") + len(self.gradcam or "")


@dataclass(frozen=True)
class Change:
    picture: Picture
    versions: list[tuple[str, str]]
    """Before, after and any control: each one's source, and the model's answer."""


class Gallery:
    """The chosen pictures of each set. With no bundle, every set is empty."""

    def __init__(self, bundle: Bundle | None, share: float = 1) -> None:
        self._bundle = bundle
        self._sets: dict[Key, list[Photo]] = {}
        self._changes: dict[str, list[Change]] = {}
        self._scenes: dict[SceneSet, list[tuple[MarkedImage, str]]] = {}
        self._left = int(_BUDGET * share)
        self.near_copies: list[tuple[NearCopy, list[str]]] = []
        """Each pair with its two sources."""

    def photos(self, *key: str) -> list[Photo]:
        return self._sets.get(key, [])

    def changes(self, finding: str) -> list[Change]:
        return self._changes.get(finding, [])

    def scenes(self, group: SceneSet) -> list[tuple[MarkedImage, str]]:
        """Each with its source."""
        return self._scenes.get(group, [])

    def source(self, file: str) -> str:
        """For a section that shows a fixed handful of pictures."""
        return self._embed(file)[0]

    @property
    def shown(self) -> int:
        sets = sum(map(len, self._sets.values())) + sum(map(len, self._scenes.values()))
        return sets + sum(map(len, self._changes.values()))

    def fill_changes(self, sets: Mapping[str, Sequence[BeforeAndAfter]], *, share: float) -> None:
        """A set is shown whole or not at all: its last picture may be the one with the mistake."""
        floor = self._left * (1 - share)
        for finding, pairs in sets.items():
            changes = [self._change(pair) for pair in pairs]
            size = sum(len(source) for change in changes for source, _ in change.versions)
            if self._left - size < floor:
                return
            self._changes[finding] = changes
            self._left -= size

    def _change(self, pair: BeforeAndAfter) -> Change:
        versions = (pair.before, pair.after, pair.control)
        return Change(pair.before, [(self.source(v.file), v.predicted) for v in versions if v])

    def fill_scenes(self, sets: Mapping[SceneSet, Sequence[MarkedImage]], most: int) -> None:
        for group, images in sets.items():
            # The worst images stand two in a row.
            for image in images[: most + most % 2 * (group == "worst")]:
                source = self._embed(image.file)[0]
                self._scenes.setdefault(group, []).append((image, source))
                self._left -= len(source)

    def fill_near_copies(self, pairs: Sequence[NearCopy]) -> None:
        for pair in (pair for pair in pairs if pair.files):
            sources = [self._embed(file)[0] for file in pair.files or ()]
            self.near_copies.append((pair, sources))
            self._left -= sum(map(len, sources))

    def fill(
        self,
        sets: Mapping[Key, Sequence[Picture]],
        *,
        kind: str,
        share: float,
        all_sets: bool = False,
    ) -> None:
        """Take one more picture from every set in turn, within a share of the space left.

        With `all_sets`, each gets its first picture whatever the space.
        """
        floor = self._left * (1 - share)
        for rank in range(max(map(len, sets.values()), default=0)):
            turn = {key: self._load(ps[rank], kind) for key, ps in sets.items() if rank < len(ps)}
            if rank and self._left - sum(photo.size for photo in turn.values()) < floor:
                return
            for key, photo in turn.items():
                if (all_sets and not rank) or self._left - photo.size >= floor:
                    self._sets.setdefault(key, []).append(photo)
                    self._left -= photo.size

    def _load(self, picture: Picture, kind: str) -> Photo:
        source, aspect = self._embed(picture.file)
        mapped, gradcam = (
            self._embed(picture.maps[name])[0] if name in picture.maps else None
            for name in (kind, "gradcam")
        )
        return Photo(picture, source, mapped, gradcam, min(max(aspect, 0.66), 1.8))

    def _embed(self, file: str) -> tuple[str, float]:
        assert self._bundle
        content = self._bundle.picture(file)
        try:
            with Image.open(io.BytesIO(content), formats=["JPEG"]) as image:
                # WeasyPrint makes Pillow accept a cut file, so look for the end marker.
                if not content.endswith(b"\xff\xd9"):
                    raise OSError("the file is cut short")
        except (OSError, Image.DecompressionBombError) as error:
            raise InputError(
                f"{self._bundle.path / EVIDENCE / file} is not a whole JPEG picture. "
                "Restore the bundle from a copy, or run the audit again."
            ) from error
        source = "data:image/jpeg;base64," + base64.b64encode(content).decode()
        return source, image.width / image.height


def choose_pictures(
    bundle: Bundle | None,
    *,
    findings: Sequence[str],
    further: Sequence[str],
    classes: Sequence[str],
    most: int,
    exemplars: int,
    scenes: int,
    annex: Evidence | None,
    share: float,
) -> Gallery:
    """Findings come first, because a reviewer decides on them. The `further` ones have no card."""
    gallery = Gallery(bundle, share)
    if annex is None:
        return gallery
    of_findings: dict[Key, list[Picture]] = {}
    for name in filter(annex.findings.__contains__, [*findings, *further]):
        own, count = annex.findings[name], _BRIEF if name in further else most
        of_findings["with", name] = [*own.with_concept, *own.more_with][:count]
        of_findings["without", name] = [*own.without_concept, *own.more_without][:count]
    of_groups: dict[Key, list[Picture]] = {
        ("group", probe, group): pictures[:_ROW]
        for probe, evidence in annex.probes.items()
        for group, pictures in evidence.groups.items()
    }
    of_classes: dict[Key, list[Picture]] = {}
    for name in filter(annex.classes.__contains__, classes):
        of_classes["correct", name] = annex.classes[name].correct[:exemplars]
        of_classes["misclassified", name] = annex.classes[name].misclassified[:exemplars]
    of_looks: dict[Key, list[Picture]] = {
        ("looks", attribute, group): pictures[:_ROW]
        for attribute, groups in annex.groups.items()
        for group, pictures in groups.items()
    }
    changes = {name: annex.interventions.get(name, []) for name in findings}
    gallery.fill_near_copies(annex.near_copies)
    gallery.fill_scenes(annex.scenes, scenes)
    gallery.fill(of_findings, kind="concept", share=0.4, all_sets=True)
    gallery.fill_changes(changes, share=0.3)
    gallery.fill_changes(annex.robustness, share=0.4)
    gallery.fill(of_looks, kind="concept", share=0.3)
    gallery.fill(of_groups, kind="", share=0.2)
    gallery.fill(of_classes, kind="bias", share=1)
    return gallery
