"""Memory is bounded by pixels. The limits are made small here, so that the pictures can be."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auditor.data.images import files as images
from auditor.runtime.batches import MOST_PIXELS, by_pixels
from auditor.runtime.cache import Cache
from auditor.runtime.passes import Pass


@given(st.lists(st.integers(0, 2 * MOST_PIXELS)))
def test_batches_keep_the_order_and_are_as_full_as_the_limit_allows(sizes):
    batches = list(by_pixels(sizes, int))
    assert [size for batch in batches for size in batch] == sizes
    assert all(sum(batch) <= MOST_PIXELS or sum(batch) == max(batch) for batch in batches)
    assert all(sum(a) + b[0] > MOST_PIXELS for a, b in itertools.pairwise(batches))


def test_one_large_item_is_opened_again_for_passes_that_do_not_fit_together(tmp_path):
    cache, keys, waiting, most = Cache(tmp_path), list("abcde"), set(), []

    def times(factor):
        def prepare(_, item):
            waiting.add((factor, item))
            most.append(len(waiting))
            return item

        def run(_, batch):
            waiting.difference_update((factor, item) for item in batch)
            return [factor * item for item in batch]

        keys = {"description": "Work", "scope": None, "batch_size": 4}
        return Pass(prepare=prepare, run=run, pixels=lambda *_: MOST_PIXELS // 2, **keys)

    passes = [times(factor) for factor in range(9)]
    for work in passes:
        cache.plan(work, keys=keys)
    results = [cache.run(work, range(5), keys=keys)[0] for work in passes]
    assert np.array_equal(results, np.outer(range(9), range(5)))
    assert max(most) <= 6  # Two a job: the one that runs, and two ahead.


@pytest.mark.parametrize(("side", "together"), [(10, 4), (30, 2), (80, 1)])
def test_threads_hold_as_many_pictures_as_the_budget_has_room_for(
    tmp_path, monkeypatch, side, together
):
    monkeypatch.setattr(images, "_budget", images._PixelBudget(2000))
    Image.new("RGB", (side, side)).save(file := tmp_path / "picture.png")
    meeting, holding, most = threading.Barrier(together, timeout=60), [], []

    def hold(_):
        with images.holding_image(file, images.AS_VIEWED):
            holding.append(1)
            meeting.wait()
            time.sleep(0.01)
            most.append(len(holding))
            holding.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(8)))
    assert max(most) == together


def test_a_damaged_picture_gives_its_room_back(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "_budget", budget := images._PixelBudget(2000))
    Image.effect_noise((80, 80), 50).save(file := tmp_path / "picture.png")
    file.write_bytes(file.read_bytes()[:2000])
    with pytest.raises(images.UnreadableImageError), images.holding_image(file, images.AS_VIEWED):
        pass
    assert budget._held == 0
