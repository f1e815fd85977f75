import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from scipy import ndimage

from auditor.demo.pictures import photo
from auditor.instruments.pixels import (
    PROPERTIES,
    _stroke_pixels,
    colourfulness,
    measure_image,
    property_scores,
)
from benchmarks.plants import PLANTS


def scores(image):
    values = property_scores(measure_image(image)[None])[0]
    return dict(zip((p.seen_as for p in PROPERTIES), values, strict=True))


@pytest.mark.parametrize("name", ["chelsea", "coffee", "astronaut"])
@pytest.mark.parametrize("plant", ["blur", "grey", "dark", "jpeg", "border"])
def test_each_change_moves_its_own_property(name, plant):
    changed = PLANTS[plant].apply(photo(name), np.random.default_rng(0))
    measured = PLANTS[plant].names[0]
    assert scores(changed)[measured] - scores(photo(name))[measured] > 1


def test_a_smaller_picture_has_lower_resolution():
    small = photo("coffee").resize((90, 60))
    assert scores(small)["lower in resolution"] > scores(photo("coffee"))["lower in resolution"] + 3


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12)))
def test_thin_lines_are_those_of_scipys_top_hat(grey):
    wanted = ((ndimage.white_tophat(grey, 3) > 100) & (grey > 190)).sum()
    assert _stroke_pixels(Image.fromarray(grey).convert("RGB")) == wanted


def test_colourfulness_of_pure_red_follows_the_formula():
    assert colourfulness(np.full((4, 4, 3), [255.0, 0, 0])) == pytest.approx(85.53, abs=0.01)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (224, 224)])
def test_flat_and_tiny_pictures_give_finite_measures(size):
    assert np.isfinite(measure_image(Image.new("RGB", size))).all()
