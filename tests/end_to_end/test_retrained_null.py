"""Keywords' thresholds from a network that the audit trains again."""

import numpy as np
import pytest

from tests.end_to_end.shady import write_spec


def test_the_retrained_null_sets_the_thresholds(project, stand_ins):
    recipe = {"epochs": 3, "batch_size": 16, "learning_rate": 0.05, "start": "old.safetensors"}
    keys = {"analyses": ["keywords"], "naming": {"retrained_nulls": 3, "k": 3}}
    spec = write_spec(project, **keys)
    project.command("run", spec, "--out", project.out).assert_refused("how the model was trained")

    done = project.command(
        "run", write_spec(project, training=recipe, **keys), "--out", project.out
    )
    for named in done.record["classes"]:
        assert named["threshold_source"] == "retrained"
        assert 1 <= len(named["null_maxima"]) <= 3
        assert named["threshold"] == pytest.approx(np.median(named["null_maxima"]), abs=1e-4)
    assert "retraining the network" in done.words
