"""Training images that come back in the audit data, and pictures that only look alike."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance
from scipy.fft import dctn
from sklearn.neighbors import NearestNeighbors

from auditor.data.overlap import likeness, neighbours
from auditor.errors import InputError
from auditor.runtime.cache import Cache
from tests.data.scenes import part, scene

BOTH = "audit: audit, train: train"
SAVED_AGAIN = {
    "the same pixels": lambda image: (image, "png", {}),
    "compressed": lambda image: (image, "jpg", {"quality": 40}),
    "halved": lambda image: (image.resize((80, 80)), "jpg", {"quality": 85}),
    "enlarged and stretched": lambda image: (image.resize((700, 600)), "webp", {"quality": 90}),
    "mirrored": lambda image: (image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), "jpg", {}),
    "turned": lambda image: (image.transpose(Image.Transpose.ROTATE_90), "png", {}),
}


@pytest.fixture
def put(tmp_path):
    def put(split, images, suffix="png", prefix="", **options):
        folder = tmp_path / split / "cat"
        folder.mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(images):
            image.save(folder / f"{prefix}{number}.{suffix}", **options)

    return put


def another_shot(image):
    return ImageEnhance.Brightness(image.crop((2, 1, 159, 158))).enhance(1.2)


@pytest.mark.parametrize("draw", [scene, part])
@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_training_image_that_was_saved_again_is_left_out(put, load, draw, way):
    put("train", map(draw, range(15)))
    put("audit", map(draw, range(100, 110)))
    image, suffix, options = SAVED_AGAIN[way](draw(3))
    put("audit", [image], suffix, "again-", **options)
    data = load(BOTH)
    (copy,) = data.left_out
    assert (copy.name, copy.reason[-9:]) == (f"cat/again-0.{suffix}", "cat/3.png")
    assert (data.summary.overlapping, data.summary.near_copies, data.summary.units) == (1, 0, 10)


def test_parts_that_all_look_alike_are_distinct(put, load):
    pixels = np.stack([np.ravel(part(seed)) for seed in (0, 100)])
    assert np.corrcoef(pixels)[0, 1] > 0.98
    put("train", map(part, range(40)))
    put("audit", map(part, range(100, 140)))
    summary = load(BOTH).summary
    assert (summary.n, summary.near_copies, summary.units) == (40, 0, 40)


def test_flat_pictures_of_other_colours_are_distinct(put, load):
    put("train", [Image.new("RGB", (32, 32), (level, 0, 0)) for level in (100, 102)])
    put("audit", [Image.new("RGB", (32, 32), (level, 0, 0)) for level in (101, 103)])
    summary = load(BOTH).summary
    assert (summary.n, summary.near_copies, summary.units) == (2, 0, 2)


def test_another_shot_stays_in_as_a_near_copy(put, load, tmp_path):
    put("train", map(scene, range(15)))
    put("audit", [scene(100), another_shot(scene(4)), scene(101), another_shot(scene(101))])
    for cache in (None, Cache(tmp_path / "cache"), Cache(tmp_path / "cache")):
        data = load(BOTH, cache=cache)
        pairs = {data.audit.names[a]: data.train.names[t] for a, t in data.near_copies.items()}
        assert pairs == {"cat/1.png": "cat/4.png"}
        assert (data.summary.n, data.summary.overlapping, data.summary.units) == (4, 0, 3)
        assert data.audit.units[2] == data.audit.units[3]


def test_nothing_but_near_copies_is_refused(put, load):
    put("train", map(scene, range(3)))
    put("audit", [another_shot(scene(0))])
    with pytest.raises(InputError, match=r"none is left to audit.*nearly the same"):
        load(BOTH)


def test_a_sketch_is_the_cosine_transform():
    image = scene(0).resize((48, 48))
    expected = dctn(np.asarray(image, float), norm="ortho")[:16, :16] * likeness._HIGH_PASS
    assert likeness.sketch(image) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-6)


@pytest.mark.parametrize("turn", Image.Transpose)
def test_a_turned_sketch_is_that_of_the_turned_picture(turn):
    image = scene(0).crop((0, 0, 160, 100))
    expected = likeness.sketch(image.transpose(turn))
    assert likeness.turned_sketches(likeness.sketch(image), turn) == pytest.approx(
        expected, abs=1e-4
    )


def unit_vectors(seed, count, width=32):
    vectors = np.random.default_rng(seed).normal(size=(count, width)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@given(st.integers(0, 99), st.integers(1, 60))
def test_a_small_search_equals_scikit_learns(seed, size):
    among, queries = unit_vectors(seed, size), unit_vectors(seed + 100, 7)
    rows, cosines = neighbours.nearest_neighbours(queries=queries, among=among, count=5)
    apart, expected = NearestNeighbors(metric="cosine").fit(among).kneighbors(queries, min(size, 5))
    assert (rows[:, :size] == expected).all()
    assert cosines[:, :size] == pytest.approx(1 - apart, abs=1e-5)
    assert (rows[:, size:] == -1).all()


def test_a_large_search_finds_close_vectors_once_each(monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAF", 64)
    among = unit_vectors(0, 4000)
    queries = among[:500] + 0.15 * unit_vectors(1, 500)
    rows, _ = neighbours.nearest_neighbours(queries=queries, among=among, count=5)
    assert np.mean(rows[:, 0] == np.arange(500)) >= 0.99
    assert all(len(set(line)) == 5 for line in rows.tolist())


def test_ultrasound_scans_that_fall_on_both_sides_of_a_split(shared_data, load):
    folder = shared_data / "breast-ultrasound"
    keys = f"audit: {folder / 'audit.csv'}, train: {folder / 'train.csv'}"
    summary = load(keys, ["benign", "malignant", "normal"]).summary
    assert 73 <= summary.overlapping + summary.near_copies <= 100


def test_x_rays_of_distinct_patients_stay_in(shared_data, load, write):
    folder = shared_data / "chest-xray"
    with (folder / "audit.csv").open() as file:
        rows = [f"{folder / row['path']},cat" for row in csv.DictReader(file)]
    for name, half in (("a", rows[::2]), ("t", rows[1::2])):
        write(f"{name}.csv", "\n".join(["path,label", *half]))
    summary = load("audit: a.csv, train: t.csv").summary
    assert summary.overlapping + summary.near_copies <= 1
