"""What an analysis is given: one problem, whose cases may be boxes, and the services it names."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.spec.loading import load_spec
from auditor.tasks.classifying import classify
from tests.end_to_end.project import GREEN, RED


@pytest.fixture
def services(project):
    """Its one image is red on the left and green on the right."""
    picture = Image.new("RGB", (64, 32), RED)
    picture.paste(GREEN, (32, 0, 64, 32))
    project.save("images/ant/both.png", picture)
    spec = load_spec(project.spec())
    audit = Audit(spec, read_inputs(spec), Gallery(project.folder))
    return Services(audit, *audit.problems)


def test_two_boxes_of_one_image_are_two_cases(services, project):
    problem = services.problem
    cases = replace(problem.cases.take([0, 0]), boxes=[(0, 0, 32, 32), (32, 0, 64, 32)])
    answers = classify(services.model, problem.readout, cases, services.cache, "Boxes")
    assert answers.predictions.tolist() == [0, 1]
    shown = (Image.open(project.folder / services.gallery.picture(answers, n).file) for n in (0, 1))
    frames = (np.nonzero(np.min(picture, axis=2) > 200)[1] / picture.width for picture in shown)
    assert [round(across.mean()) for across in frames] == [0, 1]
    assert replace(problem, images=np.array([0, 0])).by_case({0: "x"}) == {0: "x", 1: "x"}


def test_an_analysis_gets_what_it_names(services):
    def run(problem, spec, keywords, shortcuts):
        return problem.classes, spec.system.name, keywords, shortcuts

    given = services.call(run, keywords="a result", groups="another")
    assert given == (["ant", "bee", "cat"], "Tagger", "a result", None)
