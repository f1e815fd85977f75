"""What kind of images an audit is about: as the spec says, or as the scorer guesses."""

import re
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from auditor.arrays import Bools, Floats
from auditor.instruments.scorer import Scorer

Field = Literal["everyday", "medical", "industrial"]

_PHOTO = "a photo"
_CLEAR = 0.8
"""The share of the images that must agree. Otherwise the guess becomes more general."""


class Subject(NamedTuple):
    text: str
    """With its article, such as "a chest X-ray"."""
    guessed: bool
    field: Field


class _Kind(NamedTuple):
    field: Field
    names: tuple[str, ...]
    """From the general to the particular."""
    prompt: str


def _kinds(field: Field, *general: str, named: str = "", unnamed: str = "") -> list[_Kind]:
    """An unnamed kind draws the images that would otherwise get the nearest wrong name."""
    return [
        *(_Kind(field, (*general, name), name) for name in named.split("; ") if name),
        *(_Kind(field, general, prompt) for prompt in unnamed.split("; ") if prompt),
    ]


_KINDS = (
    *_kinds(
        "medical",
        "a medical image",
        "an X-ray",
        named="a chest X-ray; a dental X-ray",
        unnamed="an X-ray of a bone or joint; an X-ray of the abdomen; an X-ray of the spine",
    ),
    *_kinds(
        "medical",
        "a medical image",
        named="a CT scan; an MRI scan; an ultrasound scan; a mammogram; a fundus photo of the "
        "retina; a dermoscopy image of skin; an endoscopy image",
        unnamed="an OCT scan of the retina; a PET scan; an angiogram; an ECG trace; a clinical "
        "photo of a rash or wound",
    ),
    *_kinds(
        "medical",
        "a microscope image",
        named="a histology slide",
        unnamed="a microscope image of cells; a blood smear; a fluorescence micrograph",
    ),
    *_kinds(
        "industrial",
        named="an electroluminescence image of a solar cell; a photo of a circuit board; a "
        "close-up of fabric; a radiograph of a weld",
        unnamed="an industrial inspection image; an electron micrograph; a silicon wafer; a "
        "thermal image; an X-ray of luggage",
    ),
    *_kinds(
        "industrial",
        "a close-up of a surface",
        unnamed="a close-up of a metal surface; a close-up of a ceramic surface; a greyscale "
        "close-up of a machined part; a surface with a defect; a close-up of concrete",
    ),
    *_kinds("industrial", unnamed="a photo of a screw, nut or bolt; a product on a conveyor belt"),
    *_kinds(
        "everyday",
        _PHOTO,
        unnamed="a photo; a photo of a person; a portrait photo; a photo of people at work; a "
        "photo of a doctor or nurse; a photo of a sport; a photo of an animal; a photo of a bird; "
        "a photo of a plant; a photo of grass; a photo of stones; a photo of food; a photo of a "
        "vehicle; a photo of a street; a photo of a building; a photo of a room; a photo of a "
        "landscape; a photo of water; a photo of clothes; a photo of a household object; a black "
        "and white photo",
    ),
    *_kinds(
        "everyday",
        named="a satellite or aerial image; a document",
        unnamed="a drawing; a screenshot; a chart; handwriting; a plain colour; random noise; an "
        "image of outer space",
    ),
)


def find_subject(scorer: Scorer, embeddings: Floats, *, stated: str | None = None) -> Subject:
    """Each image votes for the kind that fits it best, which needs no scale of the scorer's."""
    votes = [_KINDS[best] for best in _fits(scorer, embeddings).argmax(axis=1)]
    field, agreeing = Counter(kind.field for kind in votes).most_common(1)[0]
    if agreeing <= len(votes) / 2:
        field = "everyday"
    if stated and stated.strip():
        return Subject(one_of(stated), False, field)
    counts = Counter(name for kind in votes for name in enumerate(kind.names))
    clear = [name for name, count in counts.items() if count >= _CLEAR * len(votes)]
    return Subject(max(clear)[1] if clear else "an image", True, field)


def nearest_kinds(scorer: Scorer, embeddings: Floats) -> tuple[Floats, Bools]:
    """How well each image's nearest kind fits it, and whether that is an everyday photo."""
    fits, photos = _fits(scorer, embeddings), np.array([_PHOTO in kind.names for kind in _KINDS])
    return fits.max(axis=1), photos[fits.argmax(axis=1)]


def kind_sentences() -> list[str]:
    return [f"{kind.prompt}." for kind in _KINDS]


def _fits(scorer: Scorer, embeddings: Floats) -> Floats:
    return embeddings @ scorer.embed_texts(kind_sentences()).T


def one_of(typed: str) -> str:
    """Return "a chest X-ray" for "Chest X-rays", and "a photo of birds" for "photos of birds"."""
    text = " ".join(typed.split()).rstrip(".")
    if re.match(r"[A-Z][a-z]*\b(?!-)", text):
        text = text[0].lower() + text[1:]
    if re.match(r"an? ", text):
        return text
    head, rest = re.split(
        r"(?= (?:of|from|with|in|on|for|at|by|taken|showing) |[,(]|$)", text, maxsplit=1
    )
    head = head.removeprefix("the ")
    for plural, single in (
        (r"(?<=[^aeiou])ies$", "y"),
        (r"(?:(?<=ch|sh|ss)|(?<=x))es$", ""),
        (r"(?<![sui])(?<!len)s$", ""),
    ):
        head, changed = re.subn(plural, single, head)
        if changed:
            break
    # An abbreviation is spelt out: an MRI, an X-ray, a UV image.
    vowel = r"[AEFHILMNORSX](?![a-z])|x-|mri|(?!uni|use|eu|one)[aeiou]"
    return f"{'an' if re.match(vowel, head) else 'a'} {head}{rest}"
