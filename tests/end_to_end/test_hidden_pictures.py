"""A picture or a file name that identifies a patient is measured, and is in no bundle."""

import gzip
import json
import re

import numpy as np
import pytest
from PIL import Image

from auditor.analyses.shared.gallery import Gallery
from auditor.instruments.images import ImageFile
from tests.dicom_files import save_twelve_bits
from tests.end_to_end.project import colour_model


def plant(project):
    """Pictures that must be hidden are dark, and the others are bright."""
    for n in range(48):
        folder = f"{'train' if n >= 40 else 'images'}/{('ant', 'bee')[n % 2]}"
        burned, is_named = n % 8 in (0, 1), n % 8 in (2, 3)
        seed = 2 if n == 42 else n  # A training copy, whose name a reason would give.
        grey = np.random.default_rng(seed).integers(0, 20, (16, 16))
        save_twelve_bits(
            project.folder / folder / (f"MRN55{n:02}.dcm" if is_named else f"scan{n}.dcm"),
            grey + (0 if burned or is_named else 170),
            PatientID=f"MRN55{n:02}",
            BurnedInAnnotation="YES" if burned else "NO",
        )
    whole = (project.folder / "images/ant/MRN5510.dcm").read_bytes()
    (project.folder / "images/ant/MRN5599.dcm").write_bytes(whole[:140])


@pytest.mark.parametrize("show", [False, True])
def test_they_are_shown_only_where_the_spec_says_so(project, stand_ins, show):
    plant(project)
    outcome = project.run(
        data={"audit": "images", "train": "train", "show_identifying": show},
        model=colour_model(["ant", "bee"]),
        analyses=None,
        naming={"null_draws": 0},
        robustness={"changes": ["noise"]},
    )
    summary = outcome.record["data"]
    assert (summary["n"], summary["overlapping"], summary["skipped"]) == (39, 1, 1)
    assert ("hides the pictures of 24 files" in outcome.words) != show
    assert "data.show_identifying" in outcome.words

    files = [path for path in outcome.bundle.rglob("*") if path.is_file()]
    contents = [(gzip.decompress if f.suffix == ".gz" else bytes)(f.read_bytes()) for f in files]
    assert any(b"MRN55" in content for content in contents) == show
    assert any(b"scan4.dcm" in content for content in contents)
    evidence = outcome.read("evidence/index.json")
    pictures = list(pictures_in(json.loads(evidence)))
    dark = [p for p in pictures if not re.search(r"scan(\d+)", p["name"]) or is_burned(p["name"])]
    assert dark
    assert any(p["maps"] for p in dark) == any(p["caption"] for p in dark) == show
    levels = [np.mean(Image.open(file)) for file in files if file.suffix == ".jpg"]
    assert (min(levels) < 40) == show
    assert any(170 < level < 190 for level in levels)


def is_burned(name):
    return int(re.search(r"scan(\d+)", name)[1]) % 8 < 2


def pictures_in(node):
    if isinstance(node, dict) and "maps" in node:
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from pictures_in(child)


def test_a_picture_that_borrows_from_a_hidden_one_is_hidden(tmp_path):
    gallery, black = Gallery(tmp_path), Image.new("RGB", (8, 8))
    own, donor = ImageFile(tmp_path, "a"), ImageFile(tmp_path, "b", hidden=True)
    assert np.mean(Image.open(tmp_path / gallery.altered(black, made_from=[own]))) == 0
    assert np.mean(Image.open(tmp_path / gallery.altered(black, made_from=[own, donor]))) > 200


def test_patients_that_cannot_be_compared_hold_the_release(project):
    def run(patient):
        for n in range(12):
            path = project.folder / f"{'train' if n >= 8 else 'images'}/{('ant', 'bee')[n % 2]}/{n}"
            grey = np.random.default_rng(n).integers(0, 256, (16, 16))
            save_twelve_bits(path, grey, PatientID=patient.format(n))
        policy = {"rules": [{"id": "any", "check": "accuracy", "min": 0}]}
        data = {"audit": "images", "train": "train", "decoding": "viewer"}
        return project.run(data=data, model=colour_model(["ant", "bee"]), policy=policy)

    outcome = run("Anonymous")
    assert (outcome.code, outcome.rule("data.train")["status"]) == (3, "inconclusive")
    assert run("id{}").code == 0
