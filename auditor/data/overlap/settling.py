"""Which audit images the model may have seen in training, and which are not independent."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from auditor.data.images.files import Reading
from auditor.data.listed_image import ListedImage
from auditor.data.overlap.copies import Match, find_matches
from auditor.errors import InputError
from auditor.record.evidence import LeftOut
from auditor.record.phrases import counted
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.spec.text import loose, quoted

_UNIT = "unit"
_Originals = dict[str, list[ListedImage]]
"""Training images, by the digest of a picture."""


@dataclass(frozen=True)
class Overlap:
    kept: list[ListedImage]
    left_out: list[tuple[ListedImage, str]]
    """Each with its reason."""
    near_copies: dict[int, ListedImage]
    """By position in `kept`, the training image that it nearly is. The closest pair comes first."""
    notes: list[str]
    doubt: str | None
    """Why some of `kept` may be of a unit that the training data has under another name."""


def settle_overlap(
    spec: Spec, audit: list[ListedImage], train: list[ListedImage], cache: Cache | None
) -> Overlap:
    """Also sets each image's unit, and hides the copies of a hidden picture.

    A training file that cannot be read still tells its unit.
    """
    seen: _Originals = {}
    for image in sorted((image for image in train if image.file.picture), key=_content):
        seen.setdefault(image.file.picture, []).append(image)
    matches = find_matches(
        {image.entry.path: image.file for image in audit},
        {first.entry.path: first.file for first, *_ in seen.values()},
        Reading.of(spec.data),
        cache,
    )
    _hide_copies([*audit, *train], matches)
    copied = {picture: list(images) for picture, images in seen.items()}
    for match in (match for match in matches if match.is_copy and match.second in seen):
        copied.setdefault(match.first, []).extend(seen[match.second])

    kept, left_out = [], []
    for image, shared in zip(audit, _shared_ids(spec, audit, train), strict=True):
        if reason := _copy_of(image, copied) or shared:
            left_out.append((image, reason))
        else:
            kept.append(image)
    near = _near_copies(kept, copied, matches)
    if len(near) == len(kept):
        first, reason = (
            left_out[0] if left_out else (kept[0], "a training image is nearly the same")
        )
        raise InputError(
            f"{spec.where('data', 'audit')}: all {len(audit):,} audit images overlap with the "
            "training data, so none is left to audit. The first is "
            f"{quoted(first.entry.shown_name)}: {reason}. Give images and units that the model did "
            "not train on."
        )

    pictures = {image.file.picture for image in kept}
    within = [match for match in matches if {match.first, match.second} <= pictures]
    links = [_links(image) for image in (*kept, *train)]
    links += [[match.first, match.second] for match in within]
    for image, unit in zip([*kept, *train], number_units(links), strict=False):
        image.unit = unit
    notes = []
    if repeats := _count_repeats(kept, within):
        notes.append(
            "The audit images include "
            f"{counted(repeats, 'copy or near copy', 'copies or near copies')} of other audit "
            "images. Copies stay in the figures, but an image and its copies count only once in "
            "the intervals."
        )
    if relabelled := sum(image.file.picture in copied for image in kept):
        notes.append(
            f"The figures include {counted(relabelled, 'audit image')} with a near copy in the "
            "training data under another label. The audit did not leave such images out, because "
            "a small difference may be what the label is about."
        )
    doubt = None
    if suspects := _beside_a_copy(audit, copied, [i for n, i in enumerate(kept) if n not in near]):
        sentence = (
            "The model may have been trained on the same people or things as in "
            f"{counted(len(suspects), 'audit image')}. Another picture of each is in the training "
            "data, which gives no matching ids. These images stay in the figures."
        )
        sizes, counts, share = _class_sizes(kept), _class_sizes(suspects), spec.policy.max_skipped
        if any(count > max(1, share * sizes[label]) for label, count in counts.items()):
            doubt = sentence
        else:
            notes.append(sentence)
    return Overlap(kept, left_out, near, notes, doubt)


def _class_sizes(images: list[ListedImage]) -> Counter[str | int]:
    """No two images have the same boxes, so an image counts for each class of object in it."""
    sizes: Counter[str | int] = Counter()
    for image in images:
        objects = image.truth and image.truth.objects
        sizes.update((objects and {*objects.classes.tolist()}) or [image.label])
    return sizes


def _hide_copies(images: list[ListedImage], matches: list[Match]) -> None:
    """A copy shows the same text or face, whatever its own tags say."""
    hidden = {image.file.picture for image in images if image.entry.hidden}
    pairs = [{match.first, match.second} for match in matches]
    hidden = hidden.union(*(pair for pair in pairs if pair & hidden))
    for image in images:
        if image.file.picture and image.file.picture in hidden:
            image.entry = replace(image.entry, hidden=True)


def _content(image: ListedImage) -> tuple[str, str]:
    """An order that the table's rows do not change."""
    return image.file.digest, image.entry.name


def _ids(image: ListedImage) -> list[tuple[str, str]]:
    """What the data says of whose image it is."""
    # A spreadsheet turns 007 into 7 in one table, and that must not hide an overlap.
    named = [(_UNIT, loose(image.unit_name).lstrip("0"))] if image.unit_name else []
    return [*named, *image.entry.ids]


def _links(image: ListedImage) -> list[Hashable]:
    """A repeated picture is no new evidence. But anyone can have a blank one, so it joins no two
    units that the data tells apart."""
    ids = _ids(image)
    return [*ids] if ids and image.file.blank else [*ids, image.file.picture or id(image)]


def _shared_ids(spec: Spec, audit: list[ListedImage], train: list[ListedImage]) -> list[str | None]:
    """For each audit image, the reason if its ids are in the training data. Pictures play no part:
    two patients can share a title card, and it must not remove all that else they have."""
    ids = [_ids(image) for image in (*audit, *train)]
    units = number_units(ids)
    trained_ids, trained_units = set().union(*ids[len(audit) :]), set(units[len(audit) :])

    def reason(own: list[tuple[str, str]]) -> str:
        kind = next((key[0] for key in own if key in trained_ids), None)
        if kind is None:
            return "it shares an id with an image whose patient or study is in the training data"
        return f"its {spec.data.unit if kind == _UNIT else kind} is in the training data too"

    return [reason(ids[n]) if units[n] in trained_units else None for n in range(len(audit))]


def _copy_of(image: ListedImage, copied: _Originals) -> str | None:
    """With another label, the slight difference may be the very flaw that the model must find."""
    for original in copied.get(image.file.picture, ()):
        is_same, name = original.file.picture == image.file.picture, original.entry.shown_name
        # A resized copy has other boxes, but as many of each class.
        agrees = original.truth and image.truth and original.truth.labels == image.truth.labels
        if is_same and (agrees or image.file.blank):
            return f"it is in the training data too, as {name}"
        if agrees:
            return f"it is a copy of the training image {name}"
    return None


def _near_copies(
    kept: list[ListedImage], copied: _Originals, matches: list[Match]
) -> dict[int, ListedImage]:
    rows = defaultdict(list)
    for row, image in enumerate(kept):
        rows[image.file.picture].append(row)
    pairs = [(picture, picture) for picture in sorted(rows)]
    pairs += [(match.first, match.second) for match in matches]
    near: dict[int, ListedImage] = {}
    for picture, other in (pair for pair in pairs if pair[1] in copied):
        for row in rows.get(picture, ()):
            near.setdefault(row, copied[other][0])
    return near


def _beside_a_copy(
    audit: list[ListedImage], copied: _Originals, fresh: list[ListedImage]
) -> list[ListedImage]:
    """Those of `fresh` that share their ids with a copy of a training image."""
    units = dict(zip(map(id, audit), number_units([_ids(image) for image in audit]), strict=True))
    touched = {units[id(i)] for i in audit if i.file.picture in copied and not i.file.blank}
    return [image for image in fresh if units[id(image)] in touched]


def _count_repeats(kept: list[ListedImage], within: list[Match]) -> int:
    pictures = [i.file.picture for i in kept if i.file.picture in _links(i)]
    links = [*([picture] for picture in pictures), *([m.first, m.second] for m in within)]
    return len(pictures) - len(set(number_units(links)[: len(pictures)]))


def stated_units(images: list[ListedImage]) -> list[int]:
    """By `data.unit` and equal pixels alone, so that the data's digest outlasts a release."""
    return number_units(
        [[image.file.picture, *(k for k in _ids(image) if k[0] == _UNIT)] for image in images]
    )


def conflicting_duplicates(audit: list[ListedImage]) -> list[LeftOut]:
    copies = defaultdict(list)
    for image in sorted(audit, key=_content):
        copies[image.file.picture].append(image)
    conflicts = []
    for group in copies.values():
        by_label = {image.label: image for image in group}
        for image in group if len(by_label) > 1 else []:
            label = min(by_label.keys() - {image.label})
            reason = f"its copy {by_label[label].entry.shown_name} has the label {label}"
            conflicts.append(LeftOut(name=image.entry.shown_name, split="audit", reason=reason))
    return conflicts


def number_units(links: Sequence[Iterable[Hashable]]) -> list[int]:
    """Return a unit for each image, from 0 up. Images that share any link share their unit."""
    from scipy.cluster.hierarchy import DisjointSet  # `check` starts without scipy.

    units = DisjointSet(range(len(links)))
    first_with: dict[Hashable, int] = {}
    for index, keys in enumerate(links):
        for key in keys:
            units.merge(index, first_with.setdefault(key, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(units[index], len(numbers)) for index in range(len(links))]
