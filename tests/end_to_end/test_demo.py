"""The full demo, on the real models. `make test-slow` runs the tests that need it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import auditor
from auditor.analyses import inputs
from auditor.cli import main
from auditor.instruments.source import Source
from auditor.models.torch_model import TorchModel
from auditor.training.head import Backbone


def flagged(record):
    return {k.word for named in record.classes for k in named.keywords if k.flagged}


def test_the_plant_is_flagged_and_is_the_first_finding(demo_bundle):
    record = auditor.open_bundle(demo_bundle).record
    assert "cat" in flagged(record)
    first = record.findings[0]
    assert (first.class_, first.concept, first.status) == ("grass", "cat", "confirmed")
    assert {"patterns", "vocabulary"} <= set(first.sources)
    assert "when a cat is shown, and" in first.sentence
    assert first.effect.low > 0.2
    assert CliRunner().invoke(main, ["gate", str(demo_bundle)]).exit_code == 3


def test_the_twin_passes_the_same_policy(demo_bundle, twin_bundle):
    twin, planted = (auditor.open_bundle(b).record for b in (twin_bundle, demo_bundle))
    assert twin.policy == planted.policy
    assert "cat" not in flagged(twin) | {word for f in twin.findings for word in f.words}
    assert CliRunner().invoke(main, ["gate", str(twin_bundle)]).exit_code == 0


def test_the_demo_shows_two_changes(demo_bundle):
    for row in auditor.open_bundle(demo_bundle).record.robustness or pytest.fail("none was made"):
        assert [trial.change for trial in row.trials] == ["blur"] * 3 + ["occlusion"] * 3


def test_each_class_has_keywords_and_a_threshold_from_the_null(twin_bundle):
    for named in auditor.open_bundle(twin_bundle).record.classes:
        scores = [keyword.score for keyword in named.keywords]
        assert len(scores) >= 20
        assert scores == sorted(scores, reverse=True)
        assert named.threshold == pytest.approx(np.median(named.null_maxima), abs=1e-3)
        assert "never gave this answer by mistake" in named.notes[0]


def test_bias_maps_are_red_on_the_cat(demo_bundle):
    bundle = auditor.open_bundle(demo_bundle)
    on_cat, elsewhere = [], []
    for picture in bundle.evidence.classes["grass"].misclassified:
        photo, heat = (
            np.asarray(Image.open(demo_bundle / "evidence" / file), dtype=float)
            for file in (picture.file, picture.maps["bias"])
        )
        is_ginger = photo[..., 0] > 1.45 * photo[..., 2]
        redness = heat[..., 0] - heat[..., 2]
        on_cat.append(redness[is_ginger].mean())
        elsewhere.append(redness[~is_ginger].mean())
    assert np.mean(on_cat) > np.mean(elsewhere) + 10


@pytest.fixture
def no_model_calls(monkeypatch):
    """Every run first tries the model on a few images, by design. No other call is allowed."""
    try_on, run_prepared = inputs.try_on, TorchModel.run_prepared

    def refuse(*_, **__):
        pytest.fail("a model was called")

    def trial(*given):
        with monkeypatch.context() as patch:
            patch.setattr(TorchModel, "run_prepared", run_prepared)
            return try_on(*given)

    monkeypatch.setattr(inputs, "try_on", trial)
    monkeypatch.setattr(Source, "loading", refuse)
    monkeypatch.setattr(Backbone, "_forward", refuse)
    monkeypatch.setattr(TorchModel, "run_prepared", refuse)
    monkeypatch.setattr(TorchModel, "logits", refuse)


def test_the_guard_stops_an_audit_that_calls_its_model(project, no_model_calls):
    project.class_folders()
    with pytest.raises(pytest.fail.Exception, match="a model was called") as raised:
        project.run()
    assert "try_on" not in {entry.name for entry in raised.traceback}


def test_a_second_run_repeats_no_model_call_and_gives_the_same_record(
    demo_bundle, demo_cache, no_model_calls, tmp_path, monkeypatch
):
    monkeypatch.setenv("AUDITOR_CACHE", str(demo_cache))
    result = CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "again")])
    assert result.exit_code == 0, result.output
    first, second = (
        json.loads((folder / "audit.json").read_bytes())
        for folder in (demo_bundle, tmp_path / "again")
    )
    for record in (first, second):
        del record["run"]["started"], record["run"]["finished"]
    assert first == second
