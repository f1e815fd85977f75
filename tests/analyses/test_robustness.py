import numpy as np
import pytest
from PIL import Image
from skimage import data
from statsmodels.stats.proportion import proportion_confint

from auditor.analyses.robustness.changes import WAYS
from auditor.analyses.robustness.plan import draw, plan_steps
from auditor.spec.robustness import CHANGES, RobustnessSettings
from auditor.stats.rates import Cells, Falls

SERIES = plan_steps(RobustnessSettings(), [], {}, seed=0)
PHOTO = Image.fromarray(data.astronaut()).resize((280, 224))


def distance(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def falls(lost, gained, *, units, each=1, audits=1):
    """Each audit is a cell. All the images of a unit fare alike."""
    luck = np.random.default_rng(0).random(audits * units).repeat(each)
    unit = np.arange(audits * units).repeat(each)
    cells = Cells(cells=unit // units, units=unit, count=audits)
    is_lost, is_gained = luck < lost, luck > 1 - gained
    return Falls.of(cells, before=~is_gained, after=~is_lost)


@pytest.mark.parametrize("steps", SERIES, ids=lambda steps: steps[0].change + steps[0].way.name)
def test_a_change_grows_with_its_strength_and_follows_the_pictures_size(steps):
    before = PHOTO.tobytes()
    changed = [step(PHOTO) for step in steps]
    assert {(image.size, image.mode) for image in changed} == {(PHOTO.size, "RGB")}
    mild, middle, strong = (distance(image, PHOTO) for image in changed)
    assert 0 < mild < middle < strong
    assert PHOTO.tobytes() == before
    assert steps[-1](PHOTO.copy()).tobytes() == changed[-1].tobytes()
    if steps[0].change != "compression":  # JPEG's blocks have one size, in use too.
        large = PHOTO.resize((840, 672), Image.Resampling.NEAREST)
        made = steps[-1].way.apply(large, steps[-1].strength, np.random.default_rng(0))
        small = steps[-1].way.apply(PHOTO, steps[-1].strength, np.random.default_rng(0))
        assert distance(made.reduce(3), small) < strong / 3
    assert steps[-1](PHOTO.resize((1, 3))).size == (1, 3)


def test_every_change_is_made_and_only_colour_leaves_a_grey_scan_alone():
    assert list(WAYS) == list(CHANGES)
    grey = PHOTO.convert("L").convert("RGB")
    idle = [steps[0].change for steps in SERIES if not distance(steps[-1](grey), grey)]
    assert idle == ["colour"] * 3


def test_with_no_gains_the_upper_bound_is_clopper_pearsons():
    found = falls(0.05, 0, units=200)
    _, high = proportion_confint(round(200 * found.value[0]), 200, method="beta")
    assert found.bounds()[1] == pytest.approx([high])
    assert falls(0, 0, units=20).bounds()[1] > 0.16


@pytest.mark.parametrize(("units", "each"), [(30, 1), (250, 1), (40, 5)])
@pytest.mark.parametrize(("lost", "gained"), [(0.101, 0), (0.2, 0.099), (0.5, 0.399)])
def test_the_interval_covers_and_a_fall_just_outside_seldom_passes(units, each, lost, gained):
    low, high = falls(lost, gained, units=units, each=each, audits=1000).bounds()
    assert np.mean((low <= 0.101) & (high >= 0.101)) >= 0.93
    assert np.mean(high <= 0.1) <= 0.05


def test_the_sample_is_seeded_tops_up_a_rare_group_and_ignores_the_tables_order():
    digests = np.array([f"{n:x}" for n in range(2000)])
    labels, group = np.arange(2000) % 2, (np.arange(2000) >= 1900).astype(int)

    def drawn(order, seed=0):
        keys = {"per_class": 60, "min_size": 10, "seed": seed}
        sample = draw(digests=digests[order], labels=labels[order], groups=[group[order]], **keys)
        return order[sample.of_classes], order[sample.of_groups[0]]

    rows = np.arange(2000)
    of_classes, of_groups = drawn(rows)
    assert np.bincount(labels[of_classes]).tolist() == [60, 60]
    assert group[of_classes].sum() < 20
    assert group[of_groups].sum() == 60
    assert set(drawn(rows[::-1])[0]) == set(of_classes) != set(drawn(rows, seed=1)[0])
