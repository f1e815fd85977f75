"""Explanations in a whole audit."""

import html
import re

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from auditor.analyses.groups.grouping import Grouping
from auditor.analyses.inputs import read_inputs
from auditor.analyses.tcav.analysis import concept_sets
from auditor.errors import InputError
from auditor.models.torch_model import TorchModel
from auditor.report import output_limits
from auditor.report.render import render_html

FEATURES = {"mark": ["blue square"]}


def words(bundle, edition=output_limits.HTML):
    page = render_html(bundle, edition).partition("<body>")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def reasons(bundle):
    return {entry.name: entry.reason for entry in bundle.record.analyses}


def test_a_model_that_follows_the_square_is_shown_to(world):
    bundle = world.run(features=FEATURES)
    record, evidence = bundle.record, bundle.evidence
    maps, tcav = record.explanations["mark"].gradcam, record.explanations["mark"].tcav
    counts = {(c.class_, c.group): (c.on_features, c.wrong_on_features) for c in maps.cells}
    assert (counts["pear", "marked"], counts["apple", "marked"]) == ((30, 30), (30, 0))
    assert counts["pear", "plain"] == counts["apple", "plain"] == (0, 0)
    assert (maps.m1, maps.m2, maps.m3) == (0.25, 0.5, None)
    assert "two groups" in maps.reason
    assert {len(cell.runs) for cell in tcav.cells} == {10}
    assert tcav.scores["apple"]["marked"] > tcav.scores["apple"]["plain"]
    assert not tcav.confounds

    (tried,) = record.interventions
    assert (tried.result, tried.kind) == ("used", "hide")
    assert (tried.response.changed.value, tried.control.changed.value) == (0.5, 0)
    pairs = evidence.interventions[tried.finding]
    assert [(p.before.predicted, p.after.predicted) for p in pairs] == [("apple", "pear")] * 2
    assert len(evidence.to_judge["mark"].pictures) == 120
    shown = [
        *evidence.classes["pear"].correct,
        *evidence.findings[tried.finding].with_concept,
        *evidence.groups["mark"]["marked"],
    ]
    assert all("gradcam" in p.maps and p.gradcam_passed is not None for p in shown)
    assert all("concept" in p.maps for p in evidence.groups["mark"]["marked"])
    assert [reasons(bundle)[name] for name in ("gradcam", "tcav", "interventions")] == [None] * 3

    text = words(bundle)
    assert text.count("What a map cannot show") == text.count("What this cannot show") == 1
    assert tried.sentence in text
    assert "They never decide a rule" in text
    assert "This map is unreliable" not in text
    assert tried.sentence in words(bundle, output_limits.RECORD)
    assert "<img" not in render_html(bundle, output_limits.RECORD)
    assert world.run(analyses=["groups", "shortcuts"]).record.rules == record.rules


def test_maps_that_fail_the_sanity_check_are_marked(world, monkeypatch):
    monkeypatch.setattr("auditor.analyses.gradcam.algorithm._shuffle_weights", lambda *_: None)
    bundle = world.run(analyses=["gradcam"])
    count = bundle.record.gradcam.maps
    assert f"Of {count} maps, {count} failed this check" in words(bundle)
    assert words(bundle).count("This map is unreliable") >= count > 0


def test_a_persons_judgements_override_the_scorers(world):
    plain = [row["path"] for row in world.rows if row["mark"] == "plain"]
    table = world.table("judged.csv", [{"path": path, "Mark": "Yes"} for path in plain])
    bundle = world.run(features=FEATURES, explain={"judgements": table}, analyses=["gradcam"])
    maps = bundle.record.explanations["mark"].gradcam
    assert (maps.judged, maps.agreed) == (60, 0)
    assert (maps.m1, maps.m2, maps.m3) == (0.25, 1.0, 0.5)
    assert "A person judged 60 of the 120 maps" in words(bundle)
    assert bundle.record.explanations["mark"].tcav is None
    assert not bundle.record.attributes


def test_features_that_no_image_shows_give_no_figure(world):
    keys = {"features": {"mark": ["unicorn"]}, "explain": {"judgements": "later.csv"}}
    bundle = world.run(analyses=["gradcam"], **keys)
    assert bundle.record.explanations["mark"].gradcam.m2 is None
    assert "finds “unicorn” in hardly any" in words(bundle)
    assert any("later.csv, does not exist yet" in warning for warning in bundle.record.warnings)
    assert bundle.evidence.to_judge["mark"].pictures


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"explain": {"gradcam_layer": "layer9"}}, r"line \d+ \(explain.gradcam_layer\).*layer9"),
        ({"explain": {"tcav_layer": "5"}}, r"explain.tcav_layer.*no nonlinearity follows"),
        ({"explain": {"judgements": "maybe.csv"}}, r"apple-0.png has .maybe.\. Write yes"),
        ({"explain": {"judgements": "other.csv"}}, r"no column named after an attribute"),
        ({"explain": {"concepts": {"mark": {"a": "few"}}}}, r"mark.a\).*holds 1 different"),
        ({"explain": {"concepts": {"mark": {"a": "broken"}}}}, r"mark.a\).*bad.png cannot be read"),
        ({"explain": {"concepts": {"mark": {}}}}, r"give each concept a name"),
        ({"features": {"mark": []}}, r"features.mark\): list where it shows"),
    ],
)
def test_bad_input_is_refused_before_any_work(world, keys, message):
    path = world.rows[0]["path"]
    world.table("maybe.csv", [{"path": path, "mark": "maybe"}])
    world.table("other.csv", [{"path": path, "colour": "yes"}])
    world.picture("few/one.png", "pear", marked=True)
    world.picture("broken/one.png", "pear", marked=True)
    (world.folder / "broken/bad.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=message):
        read_inputs(world.spec(**{"features": FEATURES} | keys), world.network())


def test_concepts_are_balanced_and_share_no_unit_with_what_is_scored(world):
    world.rows = world.rows[:100]
    audit = world.open(world.network(), data={"unit": "tree"})
    data = audit.problem.cases
    sets = concept_sets(data, {}, Grouping("mark", data.attributes["mark"]), seed=0)
    marked, plain = (np.bincount(data.labels[rows]).tolist() for rows in sets.rows.values())
    assert marked == plain
    assert min(marked) >= 10
    assert not set(data.units[sets.free]) & set(data.units[np.concatenate([*sets.rows.values()])])
    assert set(data.labels[sets.free]) == {0, 1}


def test_confounded_concepts_are_warned_of(world):
    for row in world.rows:
        row["crate"] = "wood" if row["label"] == "apple" else "card"
        row["shelf"] = "high" if row["mark"] == "marked" else "low"
    for number in range(15):
        world.picture(f"spotted/{number}.png", "apple", marked=True)
        world.picture(f"clean/{number}.png", "pear", marked=False)
    concepts = {"spots": {"spotted": "spotted", "clean": "clean"}, "lone": {"spotted": "spotted"}}
    bundle = world.run(
        data={"attributes": ["mark", "crate", "shelf"]},
        explain={"concepts": concepts},
        analyses=["tcav"],
    )
    found = {name: entry.tcav for name, entry in bundle.record.explanations.items()}
    assert "Of its examples, 100% are in the class “pear”" in found["crate"].confounds[0]
    assert "are in the “shelf” group “high”" in found["mark"].confounds[0]
    assert "look like the class “pear”" in found["spots"].confounds[0]
    assert found["spots"].confounds[0] in bundle.record.warnings
    assert (found["spots"].source, found["lone"].m4) == ("folders", None)
    assert found["lone"].scores["apple"]["spotted"] > 0.9
    assert "M4 needs two concepts" in words(bundle)


def test_too_few_images_shows_own_words_and_is_not_an_error(world):
    world.rows = world.rows[:6] + world.rows[-6:]
    bundle = world.run(features=FEATURES)
    assert "can each spare 10 images" in reasons(bundle)["tcav"]
    assert "are tested, and there are none" in reasons(bundle)["interventions"]
    assert bundle.evidence.groups == {"mark": {}}
    assert "Too small to judge" in words(bundle).partition("(M1 to M3)")[2]


def test_a_table_of_predictions_gets_not_available_with_the_reason(world):
    random, rows = np.random.default_rng(0), []
    for row in world.rows:
        says_apple = row["label"] == "apple" or row["mark"] == "marked"
        apple = 0.6 * says_apple + 0.2 * (row["mark"] == "marked") + random.uniform(0, 0.2)
        rows.append({"path": row["path"], "apple": apple, "pear": 1 - apple})
    model = {"kind": "predictions", "file": world.table("predictions.csv", rows)}
    bundle = world.run(model=model, features=FEATURES)
    why, explanation = reasons(bundle), bundle.record.explanations["mark"]
    assert why["gradcam"] == why["tcav"] == explanation.gradcam.reason == explanation.tcav.reason
    assert (explanation.gradcam.m2, explanation.tcav.m4, bundle.record.gradcam) == (None,) * 3
    (tried,) = bundle.record.interventions
    assert (tried.result, tried.sentence) == ("not_possible", why["interventions"])
    text = words(bundle)
    assert f"Not available. This audit has no Grad-CAM maps. {why['gradcam']}" in text
    assert f"edited images was not possible. {tried.sentence}" in text


def test_a_network_without_derivatives_is_still_audited(world):
    class Overwrites(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = world.network()

        def forward(self, pixels):
            return self.inner(pixels).exp().log_()

    bundle = world.run(Overwrites(), analyses=["gradcam", "tcav"])
    assert reasons(bundle)["gradcam"] == reasons(bundle)["tcav"]
    assert "cannot take gradients" in reasons(bundle)["tcav"]


def test_a_second_run_repeats_no_model_call_and_a_live_module_is_never_cached(world, monkeypatch):
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=2).eval()
    save_file(network.state_dict(), world.folder / "weights.safetensors")
    model = {"kind": "timm", "name": "test_resnet", "weights": "weights.safetensors"}
    model |= {"classes": ["apple", "pear"], "preprocessing": {"resize": 64, "size": 64}}
    seen, forward = [], TorchModel._forward
    monkeypatch.setattr(
        TorchModel, "_forward", lambda self, x, **k: seen.append(len(x)) or forward(self, x, **k)
    )

    def run(network=None, **keys):
        seen.clear()
        analyses = ["gradcam", "tcav"]
        record = world.run(network, features=FEATURES, analyses=analyses, **keys).record
        return sum(seen), record.model_dump(exclude={"run"})

    (first, record), (second, again) = run(model=model), run(model=model)
    seen.clear()
    read_inputs(world.spec(model=model))
    assert first > 400
    assert second == sum(seen)  # Loading tries the network on two made-up pictures.
    assert again == record
    assert run(world.network()) == run(world.network())
    assert run(world.network(blue=0))[1]["explanations"]["mark"]["gradcam"]["m1"] == 0
