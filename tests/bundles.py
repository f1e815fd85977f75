"""Writes a made-up record to disk as a bundle, with pictures."""

import functools
import io
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image

from auditor.record.bundle import EVIDENCE, LOG, POLICY, SPEC, open_bundle
from auditor.record.digests import digest_bytes
from auditor.record.evidence import Evidence, Picture
from auditor.record.writing import write_record
from tests.factories import make_record, policy_text, spec_text

CAPTION = (
    "The image shows a close view of the subject, placed near the middle of the frame and lit "
    "from the left. It rests on a flat surface with a fine texture, and the background is soft "
    "and slightly out of focus. The colours are warm, mostly brown and orange, with a few darker "
    "patches near the edges. No people are visible anywhere in the scene."
)


@functools.cache
def _jpeg(number, mapped=False):
    """One of scikit-image's photos, cropped by its number, plain or under a made-up map."""
    sources = ("chelsea", "coffee", "rocket", "grass", "brick", "gravel")
    photo = Image.fromarray(getattr(skimage.data, sources[number % len(sources)])()).convert("RGB")
    trim = number // len(sources) * 0.07
    photo = photo.crop((photo.width * trim, 0, photo.width * (1 - trim), photo.height))
    photo.thumbnail((224, 224))
    if mapped:
        heat = np.random.default_rng(number).uniform(-1, 1, (4, 4, 1))
        colours = 255 + abs(heat) * (np.where(heat > 0, (178, 24, 43), (33, 102, 172)) - 255)
        layer = Image.fromarray(colours.astype("uint8")).resize(
            photo.size, Image.Resampling.BICUBIC
        )
        photo = Image.blend(photo.convert("L").convert("RGB"), layer, 0.6)
    content = io.BytesIO()
    photo.save(content, "JPEG", quality=80)
    return content.getvalue()


def make_evidence(folder, record, *, caption=CAPTION, image_name="photos/IMG_{:04}.jpg"):
    """Write thumbnails into `folder`/evidence, and return their index."""
    (folder / EVIDENCE).mkdir(parents=True, exist_ok=True)
    names, serial = record.model.classes, iter(range(10**9))

    @functools.cache
    def file(number, mapped=False):
        content = _jpeg(number, mapped)
        name = f"{digest_bytes(content)[:16]}.jpg"
        (folder / EVIDENCE / name).write_bytes(content)
        return name

    def pictures(count, label, predicted, kind=None):
        return [
            Picture(
                file=file(number % 24),
                name=image_name.replace("{:04}", f"{number:04}"),
                label=label,
                predicted=predicted,
                confidence=0.99 - number % 9 * 0.04,
                caption=caption if kind == "bias" else None,
                maps={kind: file(number % 24, True)} if kind else {},
            )
            for number in (next(serial) for _ in range(count))
        ]

    other = {name: names[i - 1] for i, name in enumerate(names)}
    return Evidence(
        classes={
            c.name: {
                "correct": pictures(c.correct_exemplars, c.name, c.name, "bias"),
                "misclassified": pictures(c.misclassified_exemplars, other[c.name], c.name, "bias"),
                "heatmap_limit": 0.31,
            }
            for c in record.classes
        },
        findings={
            f.id: {
                "with_concept": pictures(
                    4, names[0], f.class_, None if f.whole_image else "concept"
                ),
                "without_concept": pictures(4, names[0], names[0]),
                "more_with": pictures(2, names[0], f.class_),
                "more_without": pictures(2, names[0], names[0]),
                "clearest": True,
            }
            for f in record.findings
        },
        probes={
            a.name: {
                "groups": {group.name: pictures(6, names[0], names[0]) for group in a.groups},
                "to_check": pictures(12, names[0], names[0]),
            }
            for a in record.attributes
            if a.source != "labelled" and not a.crosses
        },
        left_out=[
            {"name": f"photos/broken_{i}.jpg", "split": "audit", "reason": "the file is empty"}
            for i in range(record.data.skipped)
        ],
    )


def make_bundle(folder, record=None, *, reports=False, caption=CAPTION, **overrides):
    """Write a bundle and open it. `reports=True` renders its reports too, which takes seconds."""
    folder = Path(folder)
    naming = {"image_name": overrides.pop("image_name")} if "image_name" in overrides else {}
    record = record or make_record(**overrides)
    write_record(folder, record, make_evidence(folder, record, caption=caption, **naming))
    (folder / SPEC).write_bytes(spec_text())
    (folder / POLICY).write_bytes(policy_text(record.policy))
    (folder / LOG).write_bytes(b"2026-11-20T09:30:00Z audit started\n")
    bundle = open_bundle(folder)
    if reports:
        from auditor.report.render import write_reports

        write_reports(bundle, folder)
    return bundle
