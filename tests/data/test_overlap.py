"""What a picture that is shared with the training data may remove from an audit."""

import numpy as np
import pytest
from PIL import Image

from tests.data.scenes import scene

BY_PATIENT = "audit: audit.csv, train: train.csv, unit: patient"


@pytest.fixture
def split(tmp_path, write):
    """Takes a picture, a label and a patient for each row."""

    def split(name, rows):
        lines = ["path,label,patient"]
        for number, (image, label, patient) in enumerate(rows):
            image.save(tmp_path / f"{name}-{number}.png")
            lines.append(f"{name}-{number}.png,{label},{patient}")
        write(f"{name}.csv", "\n".join(lines))

    return split


def others(seeds):
    return [(scene(seed, 48), "cat", f"p{seed}") for seed in seeds]


def blank(level, grain=0):
    pixels = level + np.random.default_rng(0).integers(0, grain + 1, (48, 48))
    return Image.fromarray(pixels.astype(np.uint8))


@pytest.mark.parametrize("frame", [blank(0), blank(255), blank(3, grain=2)])
def test_a_blank_picture_links_nobody(split, load, frame):
    own = [(scene(seed, 48), "cat", "ann") for seed in range(4)]
    split("audit", [(frame, "cat", "ann"), *own, (frame, "cat", "bo"), *others([10])])
    split("train", [(frame, "dog", "cy"), *others([20])])
    data = load(BY_PATIENT)
    assert [file.name for file in data.left_out] == ["audit-0.png", "audit-5.png"]
    assert (data.summary.n, data.summary.overlap_unsettled, data.warnings) == (5, None, [])
    assert load("audit: audit.csv, unit: patient").summary.units == 3
    assert load("audit: audit.csv, ignore: [patient]").summary.units == 6


def test_a_shared_picture_removes_only_itself_and_puts_its_patient_in_doubt(split, load):
    own = [(scene(seed, 48), "cat", "ann") for seed in range(4)]
    split("audit", [*own, *others([10])])
    split("train", [(scene(0, 48), "cat", "cy"), *others([20])])
    data = load(BY_PATIENT)
    assert [file.name for file in data.left_out] == ["audit-0.png"]
    assert "as in 3 audit images." in data.summary.overlap_unsettled

    split("train", [(scene(30, 48), "cat", "ann"), *others([20])])
    summary = load(BY_PATIENT).summary
    assert (summary.overlapping, summary.overlap_unsettled) == (4, None)


@pytest.mark.parametrize("spot", [0, 5])
@pytest.mark.parametrize(("label", "left_out"), [("dog", 0), ("cat", 1)])
def test_a_picture_with_another_label_is_no_copy(split, load, spot, label, left_out):
    flawed = scene(0)
    flawed.paste(0, (70, 70, 70 + spot, 70 + spot))
    split("audit", [(flawed, label, "a"), *others(range(10, 14))])
    split("train", [(scene(0), "cat", "b"), *others(range(20, 34))])
    data = load(BY_PATIENT)
    pairs = {data.audit.names[a]: data.train.names[t] for a, t in data.near_copies.items()}
    assert data.summary.overlapping == left_out
    assert pairs == ({} if left_out else {"audit-0.png": "train-0.png"})
    assert any("1 audit image with a near copy" in note for note in data.warnings) != bool(left_out)


@pytest.mark.parametrize("labels", [("cat", "dog"), ("dog", "cat")])
def test_any_training_copy_with_the_same_label_counts(split, load, labels):
    split("audit", [(scene(0, 48), "cat", "a"), *others([10])])
    split("train", [(scene(0, 48), label, "b") for label in labels])
    (copy,) = load(BY_PATIENT).left_out
    assert copy.reason.endswith(f"train-{labels.index('cat')}.png")
