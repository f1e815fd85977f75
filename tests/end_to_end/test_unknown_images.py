"""Captions that do not fit their images are kept out of all that a person reads."""

import csv

import numpy as np
import pytest

from auditor.analyses.keywords.caption_fit import fitting_captions
from auditor.instruments import subject
from auditor.instruments.images import ImageFile
from auditor.instruments.instruments import Instruments
from auditor.instruments.scorer import Scorer
from auditor.record.digests import digest_file
from auditor.runtime.cache import Cache
from auditor.spec.loading import load_spec
from tests.end_to_end.project import GREEN, RED, colour_model

KINDS = subject._KINDS
RULE = {"id": "words", "check": "keywords", "concepts": ["river"]}


@pytest.fixture
def audit(project, stand_ins, monkeypatch):
    """Audits images that the scorer takes for `kind`, and for the captions in `fitting`."""

    def audit(kind, fitting=()):
        def texts(_, texts):
            fits = [0.9 if text in fitting else 0.5 * (text == f"{kind}.") for text in texts]
            return np.outer(fits, np.ones(12))

        monkeypatch.setattr(subject, "_KINDS", KINDS)
        monkeypatch.setattr(Scorer, "embed_texts", texts)
        monkeypatch.setattr(Scorer, "embed_images", lambda _, files: np.ones((len(files), 12)))
        return project.run(
            model=colour_model(["ant", "bee"]),
            analyses=["keywords", "heatmaps"],
            policy={"rules": [RULE]},
        )

    stand_ins[:] = ["A river at dawn.", "A spacecraft in orbit."]
    project.class_folders({"ant": RED, "bee": GREEN})
    return audit


@pytest.mark.parametrize("fitting", [(), ("A spacecraft in orbit.",)])
def test_no_caption_is_shown_and_the_rule_is_not_assessed(audit, fitting):
    outcome = audit("an ultrasound scan", fitting)
    assert outcome.rule("words")["status"] == "not_assessed"
    assert "does not know this kind of image" in outcome.rule("words")["sentence"]
    assert "does not know this kind of image" in outcome.words
    assert "Typical images of" in outcome.words
    assert "The audit's guess, from the images: an ultrasound scan" in outcome.words
    for file in ("report.html", "audit.json", "evidence/index.json", "run.log"):
        assert "spacecraft" not in outcome.read(file)
        assert "dawn" not in outcome.read(file)


@pytest.mark.parametrize(("kind", "fit"), [("an ultrasound scan", True), ("a photo", False)])
def test_captions_that_fit_and_those_of_photos_stay(audit, stand_ins, kind, fit):
    outcome = audit(kind, stand_ins if fit else ())
    assert "A spacecraft in orbit." in outcome.words
    assert outcome.rule("words")["status"] != "not_assessed"


@pytest.mark.real_models
def test_the_real_scorer_on_ultrasound(shared_data, tmp_path):
    folder = shared_data / "breast-ultrasound"
    rows = list(csv.DictReader((folder / "audit.csv").read_text().splitlines()))[::40]
    files = [ImageFile(folder / row["path"], digest_file(folder / row["path"])) for row in rows]
    (tmp_path / "audit.yaml").write_text(
        f"version: 1\nsystem: {{name: T}}\nmodel: {{kind: timm}}\ndata: {{audit: {folder}}}\n"
    )
    scorer = Instruments(load_spec(tmp_path / "audit.yaml"), Cache()).scorer
    false = ["A black and white photograph of a whale swimming in the ocean."] * len(files)
    assert not fitting_captions(scorer, files, false).any()
