"""A change is judged only on the pictures that it alters."""

import numpy as np
import pytest
from PIL import Image

from auditor.policy.evaluate import evaluate
from auditor.record.bundle import open_bundle
from tests.end_to_end.project import BLUE, RED, colour_model
from tests.end_to_end.test_robustness import NETWORK

OWN = """
def dim(image, strength):
    return image.point(lambda v: max(v - strength, 0)) if image.width > 16 else image
"""


@pytest.fixture
def audit(project):
    """Only the large pictures can be dimmed."""
    (project.folder / "net.py").write_text(NETWORK)
    (project.folder / "own.py").write_text(OWN)

    def run(large, strengths=(150,), **rule):
        for name, colour in (("lit", RED), ("unlit", BLUE)):
            for n in range(40):
                project.picture(f"images/{name}/{n}.png", colour, 20 if n < large[name] else 16)
        rule = {"id": "robust", "check": "robustness", "changes": ["dim"], "max": 0.4} | rule
        return project.run(
            model=colour_model(["lit", "unlit"]),
            analyses=[],
            robustness={"own": {"dim": {"function": "own.py:dim", "strengths": list(strengths)}}},
            policy={"rules": [rule]},
        )

    return run


def test_a_class_that_it_never_alters_is_not_assessed(audit):
    outcome = audit({"lit": 0, "unlit": 20})
    assert outcome.rule("robust")["status"] == "not_assessed"
    assert "not tested for “lit”" in outcome.words
    assert "Neither “lit”" not in outcome.words
    assert "No class loses" not in outcome.words
    assert audit({"lit": 0, "unlit": 20}, **{"class": "unlit"}).code == 0


def test_pictures_that_stay_as_they_were_do_not_thin_out_the_fall(audit):
    outcome = audit({"lit": 8, "unlit": 20})
    (trial,) = outcome.record["robustness"][0]["trials"]
    assert (trial["n"], trial["sampled"], trial["fall"]["value"], outcome.code) == (8, 40, 1, 1)
    assert "the change altered 28 of the 80 images" in outcome.words
    assert audit({"lit": 1, "unlit": 1}, [1]).rule("robust")["status"] == "inconclusive"
    harmless = audit({"lit": 20, "unlit": 20}, [0, 1])
    assert harmless.code == 0
    assert "Neither “lit” nor “unlit” loses more than" in harmless.words


def test_colour_is_judged_on_the_pictures_that_have_any(project, audit):
    for n in range(40):
        grey = np.random.default_rng(n).integers(0, 40, (16, 16), np.uint8)
        project.save(f"images/unlit/{n}.png", Image.fromarray(grey))
        project.save(f"images/lit/{n}.png", Image.fromarray(grey + 200))
    for n in range(14):
        project.picture(f"images/lit/{n}.png", RED)
    rule = {"id": "robust", "check": "robustness", "changes": ["colour"], "max": 0.4}
    outcome = project.run(model=colour_model(["lit", "unlit"]), policy={"rules": [rule]})
    assert (outcome.code, outcome.rule("robust")["value"]) == (1, 1)


def test_a_record_whose_figures_are_of_all_pictures_is_judged_as_it_was(audit):
    record = open_bundle(audit({"lit": 40, "unlit": 40}, [1]).bundle).record
    lit, unlit = record.robustness
    earlier = lit.trials[0].model_copy(update={"altered": 0, "sampled": None})
    rows = [lit.model_copy(update={"trials": [earlier]}), unlit]
    assert evaluate(record.model_copy(update={"robustness": rows}))[0].status == "pass"
