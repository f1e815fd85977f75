"""True boxes in COCO's, YOLO's and VOC's files."""

import json
import random
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from auditor.data.boxes.catalogue import catalogue
from auditor.data.loading import check_listings, load_data
from auditor.errors import InputError
from auditor.first_spec.data_guess import audit_and_train, data_facts
from auditor.spec.loading import load_spec
from auditor.tasks.detection.truth import READER

WIDTH, HEIGHT = 120, 80
CLASSES = ["cat", "dog"]
SCENES = {
    "a": [("cat", [0, 0, 30, 20]), ("dog", [40, 10, 80, 70]), ("cat", [5, 50, 10, 10])],
    "b": [("dog", [7, 9, 33, 21])],
    "c": [],
}
FORMATS = ["coco", "yolo", "voc"]


class Files:
    """Writes scenes: by an image's stem, each object's class, bounds and perhaps more fields."""

    def __init__(self, folder, write):
        self.folder, self.write = folder, write

    def picture(self, name, size=(WIDTH, HEIGHT), turn=None):
        path = self.write(name, b"")
        rng = np.random.default_rng([*path.stem.encode()])
        exif = Image.Exif()
        exif[274] = turn or 1
        small = Image.fromarray(rng.integers(0, 256, (6, 9, 3), np.uint8))
        small.resize(size, Image.Resampling.BICUBIC).save(path, **({"exif": exif} if turn else {}))

    def coco(self, scenes=SCENES, name="coco/truth.json", images="coco/images", edit=None):
        names = sorted({own[0] for objects in scenes.values() for own in objects}, reverse=True)
        content = {"images": [], "annotations": []}
        content["categories"] = [{"id": 3 * n, "name": own} for n, own in enumerate(names)]
        for n, (stem, objects) in enumerate(scenes.items()):
            self.picture(f"{images}/{stem}.png")
            image = {"id": n, "file_name": f"{stem}.png", "width": WIDTH, "height": HEIGHT}
            content["images"].append(image)
            for label, bounds, *fields in objects:
                own = {"id": 0, "image_id": n, "category_id": 3 * names.index(label)}
                content["annotations"].append(own | {"bbox": bounds} | dict(*fields))
        if edit:
            edit(content)
        self.write(name, json.dumps(content))
        return name

    def yolo(self, scenes=SCENES, subset="val", settings="val: images/val"):
        for stem, objects in scenes.items():
            self.picture(f"yolo/images/{subset}/{stem}.png")
            rows = [
                f"{CLASSES[::-1].index(label)} {(x + w / 2) / WIDTH:.6f} {(y + h / 2) / HEIGHT:.6f}"
                f" {w / WIDTH:.6f} {h / HEIGHT:.6f}\n"
                for label, (x, y, w, h) in objects
            ]
            self.write(f"yolo/labels/{subset}/{stem}.txt", "".join(rows))
        self.write("yolo/data.yaml", f"names: [dog, cat]\n{settings}\n")
        return "yolo/data.yaml"

    def voc(self, scenes=SCENES, first=1):
        for stem, objects in scenes.items():
            self.picture(f"voc/JPEGImages/{stem}.png")
            parts = [f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
            for label, (x, y, w, h), *fields in objects:
                corners = {"xmin": x + first, "ymin": y + first, "xmax": x + w, "ymax": y + h}
                own = {"name": label, "bndbox": _xml(corners)} | dict(*fields)
                parts.append(_xml({"object": _xml(own)}))
            self.write(f"voc/Annotations/{stem}.xml", _xml({"annotation": "".join(parts)}))
        return "voc"

    def spec(self, audit, more=""):
        head = "version: 1\nsystem: {name: Test}\nmodel: {kind: timm, task: detection}\n"
        return load_spec(self.write("audit.yaml", f"{head}data: {{audit: {audit}, {more}}}\n"))

    def load(self, audit, more="", classes=CLASSES):
        spec = self.spec(audit, more)
        check_listings(READER(spec, None))
        return load_data(READER(spec, classes))

    def refuses(self, message, audit, more=""):
        with pytest.raises(InputError, match=message):
            self.load(audit, more)


def _xml(children):
    return "".join(f"<{tag}>{text}</{tag}>" for tag, text in children.items())


@pytest.fixture
def files(tmp_path, write):
    return Files(tmp_path, write)


def objects_of(data, name):
    return data.audit.objects[data.audit.names.index(name)]


def boxes_of(data, classes=CLASSES):
    return {
        name.partition(".")[0]: [
            (classes[n], bounds) for n, bounds in zip(own.classes, own.bounds.tolist(), strict=True)
        ]
        for name, own in zip(data.audit.names, data.audit.objects, strict=True)
    }


def stated(data):
    """All that the record and the analyses get."""
    audit = data.audit
    return data.summary, data.warnings, data.tables, audit.metadata, [*boxes_of(data).items()]


@pytest.mark.parametrize("kind", FORMATS)
def test_each_format_gives_the_boxes(files, kind):
    data = files.load(getattr(files, kind)())
    assert boxes_of(data) == {stem: sorted(objects) for stem, objects in SCENES.items()}
    counts = dict(zip(data.audit.names, data.audit.labels.tolist(), strict=True))
    assert counts == {"a.png": [2, 1], "b.png": [0, 1], "c.png": [0, 0]}
    assert {own.image_size for own in data.audit.objects} == {(WIDTH, HEIGHT)}
    assert (data.summary.iou, data.summary.skipped, data.warnings) == (0.5, 0, [])


def hundredths(low, high):
    return st.integers(100 * low, 100 * high).map(lambda n: n / 100)


BOX = st.tuples(hundredths(0, 60), hundredths(0, 40), hundredths(2, 60), hundredths(2, 40))
OBJECTS = st.lists(st.tuples(st.sampled_from(CLASSES), BOX.map(list)), min_size=1, max_size=5)


@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(OBJECTS, OBJECTS, st.integers(0, 99))
def test_format_and_order_change_nothing(files, first, second, seed):
    def shuffled():
        scenes = {"a": first, "b": [*second, SCENES["b"][0]]}
        return {k: rng.sample(v, len(v)) for k, v in rng.sample([*scenes.items()], 2)}

    rng = random.Random(seed)
    coco, yolo, voc = (stated(files.load(getattr(files, kind)(shuffled()))) for kind in FORMATS)
    assert coco == yolo == voc


def test_the_digest_follows_every_box_and_mark(files):
    box = [7, 9, 33, 21]
    others = [
        ("dog", box),
        ("cat", box),
        ("dog", [7, 9, 33, 21.01]),
        ("dog", box, {"iscrowd": 1}),
        ("dog", box, {"difficult": 1}),
    ]
    digests = {files.load(files.coco(SCENES | {"b": [own]})).summary.digest for own in others}
    assert len(digests) == len(others)


def test_the_numbers_of_coco_stay_exact(files):
    scenes = {"a": [("cat", [1.23456789, 2.5, 30.000001, 20])]}
    assert boxes_of(files.load(files.coco(scenes))) == scenes


@pytest.mark.parametrize(
    ("kind", "mark", "flag"),
    [
        ("coco", {"iscrowd": True}, "is_crowd"),
        ("coco", {"ignore": 1}, "is_difficult"),
        ("coco", {"attributes": {"difficult": "yes"}}, "is_difficult"),
        ("voc", {"Difficult": 1}, "is_difficult"),
    ],
)
def test_crowds_and_difficult_objects_are_kept_but_not_counted(files, kind, mark, flag):
    data = files.load(getattr(files, kind)(SCENES | {"c": [("cat", [1, 1, 9, 9], mark)]}))
    assert getattr(objects_of(data, "c.png"), flag).tolist() == [True]
    assert data.audit.labels.sum() == 4
    assert "did not count 1 of the 5 objects" in data.warnings[0]


def test_a_class_that_the_model_lacks_never_vanishes(files):
    source = files.coco(SCENES | {"c": [("Kitten", [1, 1, 9, 9])]})
    files.refuses(r'\'Kitten\' is unknown.*unaudited_classes: \["Kitten"\]', source)
    assert boxes_of(files.load(source, "values: {label: {Kitten: cat}}"))["c"][0][0] == "cat"
    data = files.load(source, "unaudited_classes: [kitten]")
    assert boxes_of(data)["c"] == []
    assert "not audited: “Kitten” (1)" in data.warnings[0]
    files.refuses("the model finds 'dog'", source, "unaudited_classes: [Kitten, dog]")


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp"])
def test_the_stated_size_must_fit_the_picture_as_it_is_read(files, suffix):
    name = f"b.{suffix}"
    source = files.coco(edit=lambda content: content["images"][1].update(file_name=name))
    (files.folder / "coco/images/b.png").unlink()
    files.picture(f"coco/images/{name}", turn=6)
    files.refuses("is 120 x 80, and it is read as 80 x 120.*data.decoding: stored", source)
    assert not files.load(source, "decoding: stored").warnings
    files.picture(f"coco/images/{name}", (HEIGHT, WIDTH), turn=6)
    assert objects_of(files.load(source), name).image_size == (WIDTH, HEIGHT)
    files.refuses("data.decoding: viewer", source, "decoding: stored")
    files.picture(f"coco/images/{name}", turn=3)
    assert "were marked after that change" in files.load(source).warnings[0]
    files.picture(f"coco/images/{name}", (60, 40))
    files.refuses("read as 60 x 40.*pictures that the boxes were drawn on", source)


def test_fractions_are_of_the_upright_picture(files):
    source = files.yolo()
    files.picture("yolo/images/val/b.png", (HEIGHT, WIDTH), turn=8)
    assert boxes_of(files.load(source))["b"] == SCENES["b"]


@pytest.mark.parametrize(
    ("bounds", "note", "kept"),
    [
        ([5, 5, 0, 9], "have no area", 0),
        ([5, 5, 1, 1], "have no area", 0),
        ([WIDTH, 5, 9, 9], "lie outside", 0),
        ([110, -5, 30, 30], "kept whole", 1),
    ],
)
def test_a_few_odd_boxes_are_counted_and_many_are_refused(files, bounds, note, kept):
    data = files.load(files.coco(SCENES | {"c": [("cat", bounds)]}))
    assert boxes_of(data)["c"] == [("cat", bounds)] * kept
    assert note in data.warnings[0]
    many = files.coco(SCENES | {"c": [("cat", bounds)] * 5})
    files.refuses("annotation 5: this is the first of 5 boxes, of 9", many)


@pytest.mark.parametrize(
    ("bounds", "message"),
    [([70, 40, 100, 60], "corners"), ([100, 60, 36, 30], "centres"), ([0.2] * 4, "in pixels")],
)
def test_boxes_of_another_convention_are_refused(files, bounds, message):
    objects = [("cat", bounds)] * 3 + [("cat", [10, 10, 20, 20])] * 9
    files.refuses(message, files.coco({"a": objects}))


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("annotations", {"image_id": 9}, "annotation 2: .* image_id '9'"),
        ("annotations", {"category_id": 9}, "category_id '9'"),
        ("annotations", {"bbox": None}, "entry 2 of 'annotations' has no bbox"),
        ("annotations", {"bbox": [1, 2, 3]}, "four numbers"),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "'nan' is not a usable number"),
        ("annotations", {"iscrowd": "maybe"}, "Write 0 or 1"),
        ("annotations", {"attributes": {"rotation": 30}}, "rotated"),
        ("images", {"id": "0"}, "both have the id"),
        ("images", {"file_name": "./a.png"}, "annotated twice"),
        ("categories", {"id": 0}, "both have the id"),
    ],
)
def test_a_faulty_coco_file_is_refused(files, part, change, message):
    files.refuses(message, files.coco(edit=lambda content: content[part][1].update(change)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.json", "[]", "results belong under `model`"),
        ("cut.json", '{"images": [', "not valid JSON"),
        ("none.json", '{"images": [], "annotations": [], "categories": []}', "has no object"),
        ("boxes.csv", "path,x,y\n", "gives no true boxes"),
        ("data.yaml", "val: .", "does not name the classes"),
        ("data.yaml", "names: [cat]\nval: gone", "does not exist"),
        ("data.yaml", "names: [cat]\ntrain: .", "no subset 'test' or 'val'"),
    ],
)
def test_other_files_are_refused(files, name, content, message):
    files.write(name, content)
    files.refuses(message, name)


@pytest.mark.parametrize(
    ("name", "images", "more"),
    [
        ("set/annotations/instances_val2017.json", "set/val2017", ""),
        ("set/annotations/val.json", "set/images/val", ""),
        ("set/_annotations.coco.json", "set", ""),
        ("set/truth.json", "set/deep/down", ""),
        ("set/truth.json", "far/away", "images: far/away"),
    ],
)
def test_the_images_of_a_coco_file_are_found(files, name, images, more):
    assert files.load(files.coco(name=name, images=images), more).summary.n == 3
    shutil.move(files.folder / images / "a.png", files.folder / "gone.png")
    assert [(lost.label, lost.overlapping) for lost in files.load(name, more).lost] == [((2, 1), 0)]


def test_a_yolo_image_without_a_label_file_is_empty_and_shown(files):
    source = files.yolo()
    (files.folder / "yolo/labels/val/c.txt").unlink()
    data = files.load(source)
    assert boxes_of(data)["c"] == []
    assert "1 of the 3 audit images have no label file" in data.warnings[0]
    assert data.audit.metadata["label file"][data.audit.names.index("c.png")] == "missing"
    assert ([own.name for own in data.left_out], data.summary.skipped) == (["c.png"], 0)
    (files.folder / "yolo/labels/val/b.txt").unlink()
    files.refuses("2 of the 3 audit images have no label file", source)


def test_a_yolo_label_file_without_its_image_is_a_skipped_image(files):
    source = files.yolo()
    files.write("yolo/labels/val/classes.txt", "dog\ncat\n")
    (files.folder / "yolo/images/val/a.png").unlink()
    assert [lost.label for lost in files.load(source).lost] == [(2, 1)]


@pytest.mark.parametrize(
    ("row", "more"),
    [("1 0.25 0.5 0.5 0.25 0.75 0.75", ""), ("1 .5 .5 .5 .5 0.4 0.4 2", "\nkpt_shape: [1, 3]")],
)
def test_polygons_and_poses_give_their_box(files, row, more):
    source = files.yolo(settings=f"val: images/val{more}")
    files.write("yolo/labels/val/c.txt", row)
    assert boxes_of(files.load(source))["c"] == [("cat", [30, 20, 60, 40])]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1 .5 .5 .2 .2 0.93", "c.txt, line 2 has 6 values"),
        ("2 .5 .5 .2 .2", "no class 2, only 0, 1"),
        ("-1 .5 .5 .2 .2", "no class -1"),
        ("1 50 40 20 20", "pixels"),
        ("1 0,5 0,5 0,2 0,2", "'0,5' is not a usable number"),
    ],
)
def test_a_faulty_yolo_row_is_refused(files, row, message):
    source = files.yolo()
    files.write("yolo/labels/val/c.txt", f"\n{row}")
    files.refuses(message, source)


@pytest.mark.parametrize(
    "settings",
    [
        "path: /another/machine\nval: images/val\ntest:",
        "path: images\nval: [val]",
        "val: ../images/val",
        "val: val.txt",
        "val: images/gone\ntest: images\\val",
    ],
)
def test_the_ways_to_name_a_yolo_subset(files, settings):
    files.write("yolo/val.txt", "./images/val/a.png\r\nimages/val/b.png\n\nimages/val/c.png")
    files.yolo(settings=settings)
    assert boxes_of(files.load("yolo")) == {k: sorted(v) for k, v in SCENES.items()}


def test_training_images_come_from_the_same_yolo_file_and_their_copies_leave(files):
    files.yolo({"b": SCENES["b"], "d": SCENES["a"]}, "train")
    files.picture("yolo/images/train/b.png", (2 * WIDTH, 2 * HEIGHT))
    source = files.yolo(settings="train: images/train\nval: images/val")
    data = files.load(source, f"train: {source}")
    assert (data.summary.n, data.summary.train_n, data.summary.overlapping) == (2, 2, 1)
    assert sorted(files.load(source, "subset: train").audit.names) == ["b.png", "d.png"]
    files.refuses("the same as data.audit", files.coco(), "train: coco/truth.json")


def test_image_sets_choose_the_voc_images(files):
    source = files.voc(SCENES | {"d": SCENES["a"]})
    for name, stems in {"train": "a", "val": "b", "trainval": "a\nb", "test": "c\nd\ne"}.items():
        files.write(f"voc/ImageSets/Main/{name}.txt", stems)
    data = files.load(source, "train: voc")
    assert (sorted(data.audit.names), len(data.train)) == (["c.png", "d.png"], 2)
    assert [(own.name, own.reason) for own in data.left_out] == [("e", "it has no label")]
    data = files.load(source, "train: voc, subset: val")
    assert (data.audit.names, data.train.names) == (["b.png"], ["a.png"])
    assert files.load(source, "subset: all").summary.n == 4
    files.refuses("no subset 'dev'", source, "subset: dev")


@pytest.mark.parametrize(("kind", "folder"), [("voc", "JPEGImages"), ("coco", "images")])
def test_an_image_that_is_not_annotated_is_counted(files, kind, folder):
    files.picture(f"{kind}/{folder}/d.png")
    data = files.load(getattr(files, kind)())
    assert data.summary.n == 3
    assert "holds 1 other image, which the data does not list" in data.warnings[0]


def test_voc_files_that_count_from_zero(files):
    data = files.load(files.voc(first=0))
    assert boxes_of(data)["b"] == SCENES["b"]
    assert "counted from 0" in data.warnings[0]
    assert boxes_of(files.load("voc", "first_pixel: 1"))["b"] == [("dog", [6, 8, 34, 22])]


def test_the_parts_of_a_voc_object_are_no_objects(files):
    part = _xml({"name": "head", "bndbox": _xml(dict.fromkeys(["xmin", "ymin", "xmax"], 3))})
    source = files.voc({"a": [("cat", [1, 2, 30, 40], {"part": part})]})
    assert boxes_of(files.load(source)) == {"a": [("cat", [1, 2, 30, 40])]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<annotation><object>", "not plain, valid XML"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "not plain, valid XML"),
        ("<annotations/>", "no VOC file"),
        ("<annotation><object><name>cat</name></object></annotation>", "object 1: it needs"),
    ],
)
def test_a_faulty_voc_file_is_refused(files, content, message):
    source = files.voc()
    files.write("voc/Annotations/b.xml", content)
    files.refuses(message, source)


@pytest.mark.parametrize("kind", ["coco", "voc"])
def test_the_fields_of_objects_are_attributes_and_metadata(files, kind):
    def scenes(age):
        return SCENES | {
            "b": [
                ("dog", [50, 9, 9, 9], {"Age": age, "sex": 1, "pose": "Left", "track_id": 1}),
                ("dog", [10, 9, 9, 9], {"age": 9, "sex": 0, "pose": "left", "track_id": 2}),
            ]
        }

    write = getattr(files, kind)
    more = "attributes: [age, sex], ranges: {age: [18]}, values: {sex: {0: f, 1: m}}"
    data = files.load(write(scenes(40)), f"{more}, ignore: [pose]")
    groups = {"age": ["under 18", "18 and over"], "sex": ["f", "m"]}
    assert objects_of(data, "b.png").attributes == groups
    assert objects_of(data, "b.png").metadata == groups | {"pose": ["Left", "Left"]}
    assert objects_of(data, "a.png").attributes == {"age": [None] * 3, "sex": [None] * 3}
    assert objects_of(data, "c.png").attributes == {"age": [], "sex": []}
    assert data.audit.attributes == {}
    assert files.load(write(scenes(12)), more).summary.digest != data.summary.digest
    files.refuses("image 2, column 'age': 'old' is not a number", write(scenes("old")), more)
    files.refuses("no column 'sexx'. Did you mean 'sex'", write(scenes(1)), "attributes: [sexx]")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_joined_table_gives_the_images_attributes_and_units(files, kind):
    files.write("sites.csv", "file;site;video\nb.png;west;1\na.png;east;1\nc.png;west;2\n")
    data = files.load(getattr(files, kind)(), "join: [sites.csv], attributes: [site], unit: video")
    sites = dict(zip(data.audit.names, data.audit.attributes["site"], strict=True))
    assert sites == {"a.png": "east", "b.png": "west", "c.png": "west"}
    assert data.summary.units == 2


def test_the_fields_of_coco_images_are_columns(files):
    def edit(content):
        for image, part, patient in zip(content["images"], "vvt", (1, 2, 2), strict=True):
            image.update(part=part, patient_id=patient, license=patient, category="outdoor")

    source = files.coco(edit=edit)
    files.refuses("Add data.unit: patient_id", source)
    files.write("sites.csv", "image_id,site\n0,east\n1,west\n")
    more = "unit: patient_id, split: {column: part, audit: v, train: t}"
    data = files.load(source, more + ", join: [{table: sites.csv, on: image_id}]")
    assert (data.audit.names, data.summary.overlapping) == (["a.png"], 1)
    assert (data.audit.metadata["site"], data.audit.metadata["category"]) == (["east"], ["outdoor"])
    assert "license" not in data.audit.metadata


def test_the_catalogue_has_the_ids_of_the_data(files):
    found = catalogue(files.spec(files.coco(), "values: {label: {dog: hound}}"))
    assert (found.classes, found.category_names) == (["hound", "cat"], {0: "hound", 3: "cat"})
    assert found.image_paths[0] == files.folder / "coco/images/a.png"
    found = catalogue(files.spec(files.yolo({"007": SCENES["a"], "b": []})))
    assert (found.classes, [*found.image_paths]) == (["dog", "cat"], [7, "b"])


@pytest.mark.parametrize("kind", FORMATS)
def test_init_knows_each_layout(files, kind):
    getattr(files, kind)()
    assert audit_and_train(files.folder / kind, None) == (files.folder / kind, None)
    facts = data_facts(files.spec(kind))
    assert (facts.task, sorted(facts.labels)) == ("detection", CLASSES)


def test_init_takes_class_folders_beside_other_files_for_a_classifier(files):
    files.picture("set/cat/a.png")
    files.write("set/notes.xml", "<notes/>")
    assert data_facts(files.spec("set")).task is None


def test_a_classifier_refuses_the_keys_of_a_detector(files, load):
    files.picture("set/cat/a.png")
    with pytest.raises(InputError, match="for a detector"):
        load("audit: set, subset: test")


def test_coco_val_is_read_as_pycocotools_reads_it(files, shared_data):
    from pycocotools.coco import COCO

    source = shared_data / "coco-val/instances.json"
    theirs = COCO(source)
    classes = [own["name"] for own in theirs.cats.values()]
    assert boxes_of(files.load(source, classes=classes), classes) == {
        image["file_name"].removesuffix(".jpg"): sorted(
            (theirs.cats[own["category_id"]]["name"], own["bbox"]) for own in theirs.imgToAnns[key]
        )
        for key, image in theirs.imgs.items()
    }


def test_another_converter_gives_the_same_data(files, shared_data):
    """It copied VOC's corners, and so counts from 0."""
    coco = files.load(shared_data / "box-formats/gts_coco_format/toy_example_coco.JSON")
    voc = files.load(shared_data / "box-formats/gts_vocpascal_format", "first_pixel: 0")
    assert stated(coco) == stated(voc)


def test_fractions_give_the_pixels_that_their_authors_give(files, shared_data):
    def rows(form):
        folder = shared_data / f"box-formats/dets_classid_{form}"
        return {file.stem: np.loadtxt(file, ndmin=2)[:, 2:] for file in folder.glob("*.txt")}

    for stem, boxes in rows("rel_xcycwh").items():
        files.write(f"labels/{stem}.txt", "\n".join(f"0 {x} {y} {w} {h}" for x, y, w, h in boxes))
    shutil.copytree(shared_data / "box-formats/images", files.folder / "images")
    files.write("data.yaml", "val: images\nnames: [cat]")
    ours = boxes_of(files.load("data.yaml"))
    for stem, boxes in rows("abs_xywh").items():
        found = np.reshape([bounds for _, bounds in ours[stem]], (-1, 4))
        np.testing.assert_allclose(found, np.reshape(sorted(boxes.tolist()), (-1, 4)), atol=1)


def test_true_boxes_with_scores_are_remarked(files):
    data = files.load(files.coco(SCENES | {"c": [("cat", [1, 1, 9, 9], {"score": 0.9})]}))
    assert "gives a confidence score for 1 true object." in data.warnings[0]


def test_blood_cells_are_counted_as_their_authors_do(files, shared_data):
    data = files.load(shared_data / "blood-cells", "subset: all", ["RBC", "WBC", "Platelets"])
    assert (data.summary.n, data.audit.labels.sum()) == (364, 4888 - 2)
    assert any("no area. The audit left out 2 such objects." in note for note in data.warnings)
