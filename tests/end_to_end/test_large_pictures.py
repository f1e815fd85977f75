"""A function is handed whole pictures. The limit is made small, so that they can be too."""

import json

import pytest

from auditor.models import trial
from auditor.runtime import batches
from tests.end_to_end.project import ANIMALS, COLOURS

SIDE = 400
FUNCTION = """
import json
import numpy as np

def build(log, across):
    def call(images):
        with open(log, "a") as file:
            print(json.dumps([image.size for image in images]), file=file)
        scores = np.stack([np.asarray(image).mean(axis=(0, 1)) for image in images]) / 20 - 5
        return (scores - across * scores.mean(axis=0)).squeeze()
    return call
"""


@pytest.fixture
def run(project, monkeypatch):
    for name, colour in COLOURS.items():
        for number in range(3):
            project.picture(f"images/{name}/{number}.png", colour, SIDE)
    (project.folder / "whole.py").write_text(FUNCTION, encoding="utf-8")

    def run(*, pictures_at_once, across=0):
        for module in (batches, trial):
            monkeypatch.setattr(module, "MOST_PIXELS", pictures_at_once * SIDE**2)
        log = project.folder / f"{pictures_at_once}.log"
        model = {"kind": "python", "name": "whole:build", "weights": "whole.py", "classes": ANIMALS}
        model["arguments"] = {"log": str(log), "across": across}
        done = project.run(model=model, analyses=["robustness"], robustness={"changes": ["blur"]})
        calls = map(json.loads, log.read_text().splitlines())
        return done, [call.count([SIDE, SIDE]) for call in calls]

    return run


def test_a_function_gets_fewer_large_pictures_at_once_and_the_figures_stay(run):
    done, counts = run(pictures_at_once=100)
    usual = done.record
    assert max(counts) == 9
    done, counts = run(pictures_at_once=2)  # The ninth comes alone, and its row is squeezed.
    assert max(counts) == 2
    assert sum(counts) >= 9 * 4  # Unchanged, and at three strengths: none was shrunk.
    assert done.accuracy == 1
    assert [done.record[key] == usual[key] for key in ("performance", "robustness")] == [True] * 2


def test_a_function_that_mixes_its_batch_is_refused_though_it_would_get_one_at_a_time(run):
    done, _ = run(pictures_at_once=1, across=0.5)
    done.assert_refused("depend on the other images in its batch")
