import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from PIL import Image
from timm.data import ImageNetInfo

from auditor.errors import InputError
from auditor.tasks.truth.class_names import ClassMatcher, UnknownLabelError

CRANES = ["crane (output 0)", "cat", "crane (output 2)"]


@pytest.fixture
def table(picture, write):
    """Writes a table of new pictures of cats, with these other columns."""

    def table(name="audit.csv", **columns):
        rows = ["path,label," + ",".join(columns)]
        for number, cells in enumerate(zip(*columns.values(), strict=True)):
            image = picture(f"{name[:-4]}-{number}.png")
            rows.append(",".join([image.name, "cat", *map(str, cells)]))
        write(name, "\n".join(rows))

    return table


def test_damaged_files_are_skipped_and_each_label_stays_with_its_image(picture, write, load):
    for number in range(20):
        picture(f"data/{['cat', 'dog'][number % 2]}/{number}.jpg")
    whole = picture("whole.jpg", size=256).read_bytes()
    write("data/cat/a.jpg", "")
    write("data/cat/b.jpg", "some text")
    write("data/dog/c.jpg", whole[: len(whole) // 2])
    steps = []
    data = load("audit: data", track=lambda items, what: steps.append(len(items)) or items)
    assert (data.summary.n, data.summary.listed, data.summary.skipped) == (20, 23, 3)
    assert data.audit.labels.tolist() == [int(path.stem) % 2 for path in data.audit.paths]
    assert {item.name: item.reason for item in data.left_out} == {
        "cat/a.jpg": "the file is empty",
        "cat/b.jpg": "the file is not an image in a known format",
        "dog/c.jpg": "the file is cut short",
    }
    assert steps == [23]


def test_no_readable_image(write, load, tmp_path):
    write("data/cat/a.jpg", "text")
    with pytest.raises(InputError, match=f"{tmp_path}/data: no image can be read"):
        load("audit: data")


def test_hidden_entries_are_ignored(picture, write, load):
    for name in ("cat/1.jpg", "dog/deeper/1.jpg", ".ipynb_checkpoints/1.jpg", "__MACOSX/1.jpg"):
        picture(f"data/{name}")
    for name in (".DS_Store", "cat/._1.jpg", "cat/Thumbs.db", "README.md"):
        write(f"data/{name}", "junk")
    data = load("audit: data")
    assert data.audit.names == ["cat/1.jpg", "dog/deeper/1.jpg"]
    assert (data.summary.skipped, data.warnings) == (0, [])


def test_an_image_with_no_label_or_in_an_unread_format_counts_as_skipped(picture, write, load):
    picture("data/cat/1.jpg")
    picture("data/loose.jpg")
    write("data/cat/2.dcm", "a scan")
    write("data/cat/1.xml", "<annotation/>")
    assert [item.name for item in load("audit: data").left_out] == ["cat/2.dcm", "loose.jpg"]


def test_a_class_that_the_model_repeats(picture, load):
    picture("data/cat/1.png")
    assert load("audit: data", CRANES).audit.labels.tolist() == [1]
    picture("data/crane/1.png")
    with pytest.raises(InputError, match=r"'crane' fits output 0.*output 2.*distinct names"):
        load("audit: data", CRANES)


def test_classes_are_matched_by_name(picture, load, tmp_path):
    picture("data/ant/1.png")
    picture("data/cat/1.png")
    (tmp_path / "data" / "bee").mkdir()
    assert load("audit: data", ["ant", "bee", "cat"]).audit.labels.tolist() == [0, 2]
    picture("data/dog/1.png")
    with pytest.raises(InputError, match=r"'dog' is unknown to the model.*'ant', 'bee', 'cat'"):
        load("audit: data", ["ant", "bee", "cat"])


def test_tolerant_names():
    matcher = ClassMatcher(["pole vaulting", "tabby, tabby cat", "Rose", "rose", "1", "n01440764"])
    labels = ["Pole_Vaulting", "tabby cat", "n02123045", "rose", "1.0", "tench"]
    assert [matcher.position(label) for label in labels] == [0, 1, 1, 3, 4, 5]
    for label in ("ROSE", "0", "-1", "cat", "rose, pole vaulting", "pole vaulting, rose"):
        with pytest.raises(UnknownLabelError):
            matcher.position(label)


@pytest.mark.parametrize("source", ["timm", "torchvision"])
def test_every_imagenet_folder_finds_its_output(source):
    from torchvision.models import ResNet18_Weights

    info = ImageNetInfo()
    names = [info.index_to_description(index) for index in range(1000)]
    if source == "torchvision":
        names = ResNet18_Weights.DEFAULT.meta["categories"]
    matcher = ClassMatcher(names)
    assert [matcher.position(synset) for synset in info.label_names()] == list(range(1000))


def test_empty_cells_are_missing_and_no_group_is_called_nan(table, load):
    table(lighting=["day"] * 44 + ["Day "] + ["night"] * 45 + [""] * 7 + ["nan", "N/A", "NA"])
    data = load("audit: audit.csv, attributes: [Lighting]")
    assert Counter(data.audit.attributes["Lighting"]) == {"day": 45, "night": 45, None: 10}
    note = "In the column “Lighting”, the audit read “Day” as another spelling of “day”."
    assert note in data.warnings


def test_words_that_only_look_missing_are_groups(table, load):
    table(region=["NA", "EU"], glasses=["none", "dark"])
    groups = load("audit: audit.csv, attributes: [region, glasses]").audit.attributes
    assert groups == {"region": ["NA", "EU"], "glasses": ["none", "dark"]}


def test_columns_that_give_no_groups(table, load):
    table(blank=[""] * 100, age=[18 + number / 2 for number in range(100)])
    with pytest.raises(InputError) as caught:
        load("audit: audit.csv, attributes: [blank, age]")
    assert caught.match("'blank' has no values")
    assert caught.match("'age' has 100 different.*nearly every value is unique.*into ranges")
    with pytest.raises(InputError, match=r"line 4 \(data.attributes\).*Did you mean 'age'"):
        load("audit: audit.csv, attributes: [ages]")


def test_ranges(table, load):
    table(age=["29.9", "30", '"49,5"', "50", ""], pay=['"1,250"', "3", "4", "5", "6"])
    data = load("audit: audit.csv, attributes: [age], ranges: {age: [30, 50]}")
    middle = "30 to under 50"
    assert data.audit.attributes["age"] == ["under 30", middle, middle, "50 and over", None]
    with pytest.raises(InputError, match=r"line 2.*two ways"):
        load("audit: audit.csv, attributes: [pay], ranges: {pay: [1000]}")


def test_rows_that_are_not_usable_images(picture, write, load):
    picture("a.png")
    picture("b.png")
    write("t.csv", "path,label,age\n,,years\na.png,cat\nb.png,\ngone.png,dog\nTotal,3\n")
    data = load("audit: t.csv")
    assert (data.summary.n, data.summary.listed, len(data.warnings)) == (1, 3, 2)
    assert [item.reason for item in data.left_out] == ["it has no label", "the file does not exist"]


def test_overlap_with_training_data_is_left_out(table, load, tmp_path):
    table(person=["007", "b", "c", "d", "d"])
    table("train.csv", person=["7", "x", "y"])
    shutil.copy(tmp_path / "audit-1.png", tmp_path / "train-1.png")
    with Image.open(tmp_path / "audit-2.png") as image:
        image.save(tmp_path / "train-2.png", dpi=(300, 300))
    data = load("audit: audit.csv, train: train.csv, unit: person")
    assert data.audit.names == ["audit-3.png", "audit-4.png"]
    assert (data.summary.overlapping, data.summary.units, data.summary.train_n) == (3, 1, 3)
    assert not set(data.audit.units) & set(data.train.units)
    assert [item.reason for item in data.left_out] == [
        "its person is in the training data too",
        "it is in the training data too, as train-1.png",
        "it is in the training data too, as train-2.png",
    ]


def test_auditing_the_training_data_is_refused(table, load, tmp_path):
    table(site=["a", "b"])
    shutil.copy(tmp_path / "audit.csv", tmp_path / "copy.csv")
    with pytest.raises(InputError, match="is the same as"):
        load("audit: audit.csv, train: ./audit.csv")
    with pytest.raises(InputError, match="all 2 audit images overlap"):
        load("audit: audit.csv, train: copy.csv")


def test_copies_share_a_unit_and_conflicting_labels_are_reported(picture, load, tmp_path):
    picture("data/dog/other.png")
    shutil.copy(picture("data/cat/a.png"), tmp_path / "data/dog/b.png")
    shutil.copy(picture("data/cat/c.png"), tmp_path / "data/cat/d.png")
    data = load("audit: data")
    assert (data.summary.n, data.summary.units, data.summary.conflicting_duplicates) == (5, 3, 2)
    assert data.conflicts[0].reason == "its copy dog/b.png has the label dog"


def test_jpegs_that_agree_only_when_decoded_small_are_not_copies(load, tmp_path):
    (tmp_path / "data/cat").mkdir(parents=True)
    stripes = bytes([100, 156]) * 128
    for name, rows in (("stripes", stripes * 2), ("checks", stripes + stripes[::-1])):
        Image.frombytes("L", (256, 256), rows * 128).save(tmp_path / f"data/cat/{name}.jpg")
    assert load("audit: data").summary.units == 2


def test_the_digest_follows_the_content_and_not_the_order(picture, write, load):
    picture("a.png")
    picture("b.png")
    digests = []
    for rows in ("a.png,cat\nb.png,dog", "b.png,dog\na.png,cat", "a.png,dog\nb.png,cat"):
        write("t.csv", f"path,label\n{rows}")
        digests.append(load("audit: t.csv").summary.digest)
    assert digests[0] == digests[1] != digests[2]


def test_waterbirds_layout(picture, write, load):
    rows = ["img_id,img_filename,y,split,place,place_filename"]
    for n, (y, split, place) in enumerate([(1, 2, 1), (0, 2, 0), (1, 0, 0), (0, 1, 1)]):
        picture(f"001.Albatross/{n}.jpg")
        rows.append(f"{n},001.Albatross/{n}.jpg,{y},{split},{place},/o/ocean/{n}.jpg")
    write("metadata.csv", "\n".join(rows))
    keys = "audit: metadata.csv, attributes: [place], split: {column: split, audit: 2, train: 0}"
    with pytest.raises(InputError, match=r"data\.values"):
        load(keys, ["waterbird", "landbird"])
    codes = "values: {y: {0: landbird, 1: waterbird}, place: {0: land, 1: water}}"
    data = load(f"{keys}, {codes}", ["waterbird", "landbird"])
    assert data.audit.labels.tolist() == [0, 1]
    assert data.audit.attributes == {"place": ["water", "land"]}
    assert data.train.names == ["001.Albatross/2.jpg"]


def test_celeba_layout(picture, write, load):
    for number in (1, 2, 3):
        picture(f"img_align_celeba/00000{number}.jpg")
    rows = "000001.jpg -1  1 -1\n000002.jpg  1 -1  1\n000003.jpg -1 -1 -1\n"
    write("list_attr_celeba.txt", f"3\nBald Blond_Hair Male \n{rows}".replace("\n", "\r\n"))
    write("list_eval_partition.txt", "000001.jpg 2\n000002.jpg 2\n000003.jpg 0\n")
    write("identity_CelebA.txt", "000002.jpg 28\n000001.jpg 28\n000003.jpg 9\n")
    data = load(
        "audit: list_attr_celeba.txt, images: img_align_celeba, columns: {label: Blond_Hair}, "
        "join: [list_eval_partition.txt, identity_CelebA.txt], unit: identity_CelebA, "
        "split: {column: list_eval_partition, audit: 2, train: 0}, attributes: [Male], "
        "values: {Blond_Hair: {-1: dark, 1: blond}, Male: {-1: female, 1: male}}",
        ["dark", "blond"],
    )
    assert data.audit.labels.tolist() == [1, 0]
    assert data.audit.attributes == {"Male": ["female", "male"]}
    assert (data.summary.units, data.train.names) == (1, ["000003.jpg"])


def test_hugging_face_layout(picture, write, load):
    for name in ("dog/a.png", "cat/b.png", "cat/unlisted.png"):
        picture(f"test/{name}")
    lines = '{"file_name": "dog/a.png", "indoor": true}\n{"file_name": "cat/b.png"}\n'
    write("test/metadata.jsonl", lines)
    data = load("audit: test, attributes: [indoor]")
    assert data.audit.labels.tolist() == [1, 0]
    assert data.audit.attributes == {"indoor": ["true", None]}
    assert [item.name for item in data.left_out] == ["cat/unlisted.png"]


@pytest.mark.parametrize("source", ["資料, attributes: []", "t.csv, attributes: [g]"])
def test_names_survive_an_ascii_locale(picture, write, load, tmp_path, source):
    picture("資料/猫/一.png")
    write("t.csv", "path,label,g\n資料/猫/一.png,猫,야간\n")
    expected = load(f"audit: {source}", ["犬", "猫"]).audit
    script = (
        "from auditor.data.loading import load_data; from auditor.spec.loading import load_spec;"
        "from auditor.tasks.truth.reader import truth_reader;"
        f"data = load_data(truth_reader(load_spec('audit.yaml'), {['犬', '猫']!a})).audit;"
        "print(ascii((data.names, data.labels.tolist(), data.attributes)))"
    )
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=locale)
    assert output.decode().strip() == ascii((expected.names, [1], expected.attributes))


def test_doctor_nurse(shared_data, load):
    source = shared_data / "doctor-nurse" / "audit.csv"
    audit = load(f"audit: {source}, attributes: [gender]", ["doctor", "nurse"]).audit
    cells = Counter(zip(audit.labels.tolist(), audit.attributes["gender"], strict=True))
    assert list(cells.values()) == [110] * 4
