"""A detector that is known by its saved boxes or by a function, and what all detectors share."""

import json
from typing import get_args

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given as for_all
from hypothesis import settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from auditor.analyses.inputs import read_inputs
from auditor.cli import main
from auditor.errors import InputError
from auditor.models.detectors.results_file import read_results
from auditor.models.detectors.rows import as_bounds, as_written
from auditor.models.loading import load_model
from auditor.record.weights import weights_digest
from auditor.spec.loading import load_spec
from auditor.spec.model import BoxFormat
from auditor.spec.writing import spec_yaml
from auditor.tasks.early_checks import check_without_model
from tests.models.detector_data import (
    IDS,
    OBJECTS,
    SIZE,
    STEMS,
    detector,
    detector_spec,
    given,
    results,
    saved,
    write_truth,
    written,
)

FORMATS = get_args(BoxFormat)
LOW = {"image_id": 10, "category_id": 3, "bbox": [1, 1, 5, 5], "score": 0.01}


def by_stem(n):
    return int(STEMS[n]) if STEMS[n].isdigit() else STEMS[n]


def warned(inputs, phrase):
    return any(phrase in warning for warning in inputs.data.warnings)


@pytest.mark.parametrize(
    ("truth", "image", "label", "classes"),
    [
        ("truth.json", lambda n: 10 + n, IDS.get, None),
        ("truth.json", lambda n: f"{10 + n}", lambda name: float(IDS[name]), None),
        ("truth.json", lambda n: f"C:\\val\\{STEMS[n]}.png", str.upper, None),
        ("truth.json", by_stem, ["ant", "bee"].index, ["ant", "bee"]),
        ("data.yaml", by_stem, [*IDS].index, None),
        ("data.yaml", by_stem, ["", *IDS].index, ["", *IDS]),
        ("voc", lambda n: f"{STEMS[n]}.png", str, None),
        ("voc", by_stem, ["", "bee", "ant"].index, ["__background__", "bee", "ant"]),
    ],
)
def test_results_as_people_have_them(tmp_path, truth, image, label, classes):
    assert given(saved(tmp_path, results(image, label), truth=truth, classes=classes)) == OBJECTS


def test_numbers_that_could_count_from_0_or_from_1_are_asked_about(tmp_path):
    from_one = results(by_stem, ["", *IDS].index)
    for truth in ("data.yaml", "voc"):
        with pytest.raises(InputError, match=r"model.classes.*from 1 to 2.*does not show"):
            saved(tmp_path, from_one, truth=truth)
    cat = from_one[0] | {"category_id": 3}
    found = given(saved(tmp_path, [*from_one, cat], truth="data.yaml"))
    assert found == sorted([*OBJECTS, (0, "cat", cat["bbox"])])


def test_a_number_with_no_name_matters_only_if_it_ships(tmp_path):
    inputs = saved(tmp_path, [*results(), LOW | {"category_id": 26}])
    assert given(inputs) == OBJECTS
    assert warned(inputs, "class numbers with no name: 26")
    with pytest.raises(InputError, match=r"box 1, no class has the number 0.*80 and 91"):
        saved(tmp_path, results(label=["ant", "bee"].index))


def test_boxes_are_those_that_pycocotools_reads(tmp_path):
    rng = np.random.default_rng(0)
    boxes = [
        {"image_id": 10 + n % 3, "category_id": int(rng.choice([*IDS.values()]))}
        | {"bbox": rng.uniform(0, 40, 4).tolist(), "score": rng.uniform()}
        for n in range(450)
    ]
    inputs = saved(tmp_path, boxes)
    theirs = COCO(tmp_path / "truth.json").loadRes(str(tmp_path / "boxes.json"))
    classes = inputs.model.info.classes
    for row, path in enumerate(inputs.data.audit.paths):
        own, found = theirs.imgToAnns[10 + STEMS.index(path.stem)], inputs.outputs.detections[row]
        assert found.bounds.tolist() == [box["bbox"] for box in own]
        assert [IDS[classes[n]] for n in found.classes] == [box["category_id"] for box in own]
        best = [
            max([b["score"] for b in own if b["category_id"] == IDS[k]] or [0]) for k in classes
        ]
        assert np.exp(inputs.outputs.log_probabilities[row]) == pytest.approx(best)
    assert np.isfinite(inputs.outputs.log_probabilities).all()
    assert not warned(inputs, "understated")


def test_an_empty_list_is_a_model_that_finds_nothing(tmp_path):
    inputs = saved(tmp_path, [])
    assert given(inputs) == []
    assert inputs.model.info.thresholds == dict.fromkeys(sorted(IDS), 0.5)


def test_a_whole_dataset_is_read_by_its_own_ids(tmp_path):
    whole = {
        "images": [{"id": 13 - n, "file_name": f"{stem}.png"} for n, stem in enumerate(STEMS)],
        "categories": [{"id": 3, "name": "ant"}, {"id": 7, "name": "bee"}],
        "annotations": results(lambda n: 13 - n, {"ant": 3, "bee": 7}.get),
    }
    assert given(saved(tmp_path, whole)) == OBJECTS


@pytest.mark.parametrize("form", FORMATS)
def test_text_files_in_each_format(tmp_path, form):
    (tmp_path / "found").mkdir()
    for n, name, box in OBJECTS:
        cells = [*written(box, form), 0.9] if form == "yolo" else [0.9, *written(box, form)]
        with (tmp_path / "found" / f"{STEMS[n]}.txt").open("a", newline="\r\n") as file:
            print(name, *cells, file=file)
    keys = {"kind": "predictions", "file": "found"}
    inputs = read_inputs(detector_spec(tmp_path, **keys, boxes=form))
    assert given(inputs) == OBJECTS
    assert inputs.model.info.weights_digest == weights_digest(tmp_path / "found")
    with pytest.raises(InputError, match=r"model.boxes.*do not say"):
        detector(tmp_path, **keys)


def test_published_files_agree_in_every_format(tmp_path, shared_data):
    root, seen = shared_data / "box-formats", []
    forms = {"abs_xywh": "xywh", "abs_xyx2y2": "xyxy", "rel_xcycwh": "cxcywh-fractions"}
    sources = [{"file": str(root / "dets_coco_format/coco_dets.json")}]
    for suffix, boxes in forms.items():
        sources.append({"file": str(root / f"dets_classname_{suffix}"), "boxes": boxes})
        names = (root / "voc.names").read_text().split()
        sources.append({"file": str(root / f"dets_classid_{suffix}"), "boxes": boxes})
        sources[-1]["classes"] = names
    for keys in sources:
        data = {"audit": str(root / "gts_vocpascal_format"), "images": str(root / "images")}
        inputs = read_inputs(
            detector_spec(tmp_path, more={"data": data}, kind="predictions", **keys)
        )
        assert inputs.model.info.classes == ["cat"]
        each = inputs.outputs.detections
        seen.append(np.vstack([np.c_[d.bounds, d.scores][np.argsort(d.scores)] for d in each]))
    for table in seen[1:]:  # Those in pixels were rounded.
        np.testing.assert_allclose(table[:, :4], seen[0][:, :4], atol=1.5)
        assert table[:, 4].tolist() == seen[0][:, 4].tolist()


@settings(max_examples=40, derandomize=True, deadline=None)
@for_all(st.lists(st.floats(0, 500), min_size=4, max_size=4), st.sampled_from(FORMATS))
def test_each_format_has_its_own_rule(box, form):
    assert as_bounds(written(box, form), form, SIZE)[0] == pytest.approx(box, abs=1e-9)
    assert as_written(np.array([box]), form, SIZE)[0] == pytest.approx(written(box, form), abs=1e-9)


def test_any_json_is_read_or_refused(tmp_path):
    spec, file = detector_spec(tmp_path, kind="predictions"), tmp_path / "b.json"
    leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3)
    keys = st.sampled_from([*LOW, "images", "annotations", "categories", "id", "file_name"])
    values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))
    boxes = st.lists(st.dictionaries(keys, values, max_size=1).map(LOW.__or__), max_size=2)

    @settings(max_examples=80, derandomize=True, deadline=None)
    @for_all(values | boxes)
    def check(content):
        file.write_text(json.dumps(content))
        try:
            found = read_results(spec, file)
        except InputError as error:
            found = str(error)
        assert "COCO's results" in found if isinstance(found, str) else found.numbers.shape[1] == 5

    check()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 90}, "box 9: a score is not from 0 to 1"),
        ({"score": None}, "box 9: a box or its score is not a finite"),
        ({"bbox": [1, 2, -3, 4]}, "box 9: a box has a negative width"),
        ({"bbox": [1, 2, 3]}, r"box 9: `bbox` must be four.*COCO's results format"),
    ],
)
def test_a_bad_box_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        saved(tmp_path, [*results(), LOW | change])


def test_images_that_the_data_lacks(tmp_path):
    assert warned(
        saved(tmp_path, [*results(), LOW | {"image_id": 99}]),
        "5 images, and the data does not list 1 of",
    )
    with pytest.raises(InputError, match="nor is any other image"):
        saved(tmp_path, results(lambda n: 100 + n))
    with pytest.raises(InputError, match="would both be"):
        saved(tmp_path, [LOW | {"image_id": f"{split}/b.png"} for split in ("train", "val")])


@pytest.mark.parametrize("form", ["xyxy", "cxcywh", "xywh-fractions"])
def test_another_format_is_named(tmp_path, form):
    with pytest.raises(InputError, match=rf"model.boxes.*Read as `{form}`.* 100%"):
        saved(tmp_path, results(form=form))
    assert given(saved(tmp_path, results(form=form), boxes=form)) == OBJECTS
    assert warned(saved(tmp_path, results(form=form), boxes="xywh"), f"Read as `{form}`")


def test_doubts_about_scale_classes_and_a_cut(tmp_path):
    phrases = ["outside their image", "far from every true object", "another class", "understated"]

    def doubts(boxes):
        inputs = saved(tmp_path, boxes)
        return [phrase for phrase in phrases if warned(inputs, phrase)]

    assert doubts([*results(), LOW]) == []
    assert doubts(results()) == phrases[3:]
    assert doubts([*results(label={"ant": 3, "bee": 7}.get), LOW]) == phrases[2:3]
    larger = [box | {"bbox": [5 * n for n in box["bbox"]]} for box in results()]
    assert doubts([*larger, LOW]) == phrases[:2]


def test_a_class_that_the_data_does_not_list(tmp_path):
    classes, boxes = ["hat", "ant", "N/A", "bee", "cat"], results(label=str)
    hat = LOW | {"category_id": "hat"}
    inputs = saved(tmp_path, [*boxes, hat], classes=classes)
    assert inputs.model.info.classes == ["ant", "bee", "cat"]
    assert given(inputs) == OBJECTS
    assert inputs.data.audit.labels.tolist() == [[1, 1, 0]] * 4
    assert warned(inputs, "covers these further outputs of the model: “hat”")

    inputs = saved(tmp_path, [*boxes, hat | {"score": 0.5}], classes=classes)
    assert (0, "hat", hat["bbox"]) in given(inputs)
    assert warned(inputs, "does not list: “hat”. Each counts as a false box")

    policy = {"rules": [{"id": "hats", "check": "recall", "class": "hat", "min": 0.5}]}
    inputs = saved(tmp_path, boxes, classes=classes, more={"policy": policy})
    assert "hat" in inputs.model.info.classes


def test_thresholds_are_stated_for_every_class(tmp_path):
    def thresholds(stated):
        return [*saved(tmp_path, [], thresholds=stated).model.info.thresholds.values()]

    assert thresholds(0) == [0, 0, 0]
    assert thresholds("30%") == [0.3] * 3
    assert thresholds({"bee": 0.2, "*": 0.6}) == [0.6, 0.2, 0.6]
    for stated, message in [
        (None, "state the score from which a box ships"),
        ({"ant": 0.2}, "there is none for bee, cat"),
        ({"ants": 0.2, "*": 0.5}, "Did you mean 'ant'"),
        (50, "1"),
    ]:
        with pytest.raises(InputError, match=rf"line \d+ \(model.thresholds\).*{message}"):
            thresholds(stated)


@pytest.mark.parametrize(
    ("section", "key", "value", "task"),
    [
        ("model", "checkpoints", "images", "detection"),
        ("model", "decision", {"positive": "ant", "threshold": 0.5}, "detection"),
        ("data", "prevalence", {"ant": 0.1}, "detection"),
        ("naming", "retrained_nulls", 2, "detection"),
        ("data", "iou", 0.5, None),
        ("model", "boxes", "xyxy", "multi-label"),
        ("model", "thresholds", 0.5, None),
    ],
)
def test_keys_of_another_task(tmp_path, section, key, value, task):
    keys = {"kind": "timm", "task": task, "thresholds": 0.5 if task == "detection" else None}
    with pytest.raises(InputError, match=rf"\({section}.{key}\).*detector"):
        check_without_model(detector_spec(tmp_path, more={section: {key: value}}, **keys))


def test_a_written_spec_reads_back(tmp_path):
    spec = detector_spec(tmp_path, kind="predictions", file="truth.json")
    (tmp_path / "again.yaml").write_text(spec_yaml(spec))
    assert load_spec(tmp_path / "again.yaml") == spec


def test_saved_boxes_without_the_task(tmp_path):
    (tmp_path / "boxes.json").write_text(json.dumps(results()))
    spec = detector_spec(
        tmp_path, kind="predictions", file="boxes.json", task=None, thresholds=None
    )
    with pytest.raises(InputError, match="task: detection"):
        check_without_model(spec)


def function(folder, body, **keys):
    (folder / "net.py").write_text(
        f"import numpy as np\ndef build():\n    return lambda pictures: {body}\n"
    )
    return detector_spec(folder, kind="python", name="net:build", weights="net.py", **keys)


def test_a_function_gives_corners_and_names_or_numbers(tmp_path):
    body = "[dict(boxes=np.array([[2, 3, p.width, 9]]), scores=[.7], labels={}) for p in pictures]"
    expected = [(n, "bee", [2, 3, 118, 6]) for n in range(4)]
    assert given(read_inputs(function(tmp_path, body.format("['Bee']")))) == expected
    numbered = function(tmp_path, body.format("np.ones(1)"), classes=["ant", "bee"])
    assert given(read_inputs(numbered)) == expected
    assert "do not apply to a detector" in load_model(numbered).why_no_gradients
    for labels, message in [("[1]", "List the classes' names"), ("['owl']", "'owl', which is not")]:
        with pytest.raises(InputError, match=message):
            read_inputs(function(tmp_path, body.format(labels)))
    with pytest.raises(InputError, match="must return a list with a dict for each"):
        read_inputs(function(tmp_path, "np.zeros((1, 3))"))
    with pytest.raises(InputError, match="change from run to run"):
        read_inputs(function(tmp_path, body.format("['ant']").replace(".7", "np.random.rand()")))


def test_init_asks_for_the_threshold_and_check_shows_it(tmp_path):
    write_truth(tmp_path)
    (tmp_path / "boxes.json").write_text(json.dumps(results(by_stem, [*IDS].index)[1:]))

    def command(*arguments):
        return CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)

    init = ["init", "--model", tmp_path / "boxes.json", "--data", tmp_path / "data.yaml", "--out"]
    draft = command(*init, tmp_path / "draft.yaml")
    assert draft.exit_code == 2
    assert "state the score" in draft.output
    assert load_spec(tmp_path / "draft.yaml").model.task == "detection"
    done = command(*init, tmp_path / "audit.yaml", "--threshold", 0.4)
    assert "finds 7 of 8 objects. False boxes: 0." in done.output
    checked = command("check", tmp_path / "audit.yaml")
    assert checked.exit_code == 0, checked.output
    assert "3 classes of object\n  Boxes ship from a score of 0.4," in checked.output
