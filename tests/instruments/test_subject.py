import csv

import numpy as np
import pytest
from PIL import Image
from skimage import data

from auditor.demo import pictures
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import fastest_precision
from auditor.instruments.scorer import Scorer
from auditor.instruments.source import Source
from auditor.instruments.subject import Subject, find_subject, one_of
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache
from auditor.spec.settings import Instruments


class Literal:
    """A scorer for which an image is the very sentence that describes it."""

    def __init__(self):
        self.axes = {}

    def embed_texts(self, texts):
        return np.eye(200)[[self.axes.setdefault(t.rstrip("."), len(self.axes)) for t in texts]]


def subject_of(shares, **options):
    scorer = Literal()
    images = scorer.embed_texts([text for text, count in shares.items() for _ in range(count)])
    return find_subject(scorer, images, **options)


@pytest.mark.parametrize(
    ("shares", "text", "field"),
    [
        ({"a chest X-ray": 9, "a CT scan": 1}, "a chest X-ray", "medical"),
        ({"a chest X-ray": 7, "a dental X-ray": 3}, "an X-ray", "medical"),
        ({"a chest X-ray": 7, "a CT scan": 3}, "a medical image", "medical"),
        ({"an OCT scan of the retina": 10}, "a medical image", "medical"),
        ({"a photo of a bird": 5, "a photo of food": 5}, "a photo", "everyday"),
        ({"a photo of a bird": 5, "a CT scan": 5}, "an image", "everyday"),
        ({"a silicon wafer": 10}, "an image", "industrial"),
    ],
)
def test_the_guess_is_only_as_particular_as_the_images_agree(shares, text, field):
    assert subject_of(shares) == Subject(text, True, field)


def test_a_stated_subject_is_no_guess_but_the_images_give_the_field():
    found = subject_of({"a CT scan": 3}, stated="Head scans")
    assert found == Subject("a head scan", False, "medical")


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("a chest X-ray", "a chest X-ray"),
        (" Chest  X-rays. ", "a chest X-ray"),
        ("An ultrasound scan", "an ultrasound scan"),
        ("ultrasound scans", "an ultrasound scan"),
        ("X-rays of hands", "an X-ray of hands"),
        ("MRIs", "an MRI"),
        ("MRI slices", "an MRI slice"),
        ("CT scans", "a CT scan"),
        ("the biopsies", "a biopsy"),
        ("boxes on a belt", "a box on a belt"),
        ("fundus", "a fundus"),
        ("contact lens", "a contact lens"),
        ("glass", "a glass"),
    ],
)
def test_a_subject_as_people_type_it(typed, text):
    assert one_of(typed) == text


@pytest.fixture(scope="module")
def guess():
    name, dtype = Instruments().scorer, fastest_precision("cpu")
    scorer = Scorer(Source.find(role="scorer", name=name, dtype=dtype, where="test"), Cache())

    def guess(paths):
        files = [ImageFile(path, digest_file(path)) for path in paths]
        return find_subject(scorer, scorer.embed_images(files))

    return guess


@pytest.mark.real_models
def test_the_real_scorer_tells_a_retina_from_the_demo(guess, tmp_path):
    rng, paths = np.random.default_rng(0), [tmp_path / f"{n}.png" for n in range(2)]
    for path, texture in zip(paths, pictures.CLASSES, strict=True):
        pictures.close_up(texture, "audit", rng).save(path)
    assert guess(paths).field == "everyday"
    Image.fromarray(data.retina()).save(tmp_path / "eye.jpg")
    assert guess([tmp_path / "eye.jpg"]) == ("a fundus photo of the retina", True, "medical")


@pytest.mark.real_models
@pytest.mark.parametrize(
    ("table", "text", "field"),
    [
        ("chest-xray/audit.csv", "a chest X-ray", "medical"),
        ("breast-ultrasound/audit.csv", "an ultrasound scan", "medical"),
        ("magnetic-tiles/all.csv", "a close-up of a surface", "industrial"),
        ("doctor-nurse/audit.csv", "a photo", "everyday"),
        ("bar/test.csv", "a photo", "everyday"),
    ],
)
def test_the_real_scorer_on_public_data(shared_data, guess, table, text, field):
    rows = list(csv.DictReader((shared_data / table).read_text().splitlines()))
    spread = rows[len(rows) // 6 :: len(rows) // 3]
    paths = [(shared_data / table).parent / row["path"] for row in spread]
    assert guess(paths) == Subject(text, True, field)
