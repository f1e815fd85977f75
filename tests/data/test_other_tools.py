"""Data as other tools export it, and what must not be read as something else."""

import errno
import json
import shutil
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from auditor.errors import InputError


@pytest.mark.parametrize(
    "place",
    [
        "/data/upload/1/{}",
        "/data/local-files/?d=project/{}",
        "s3://bucket/photos/{}",
        "C:\\photos\\{}",
    ],
)
def test_paths_from_another_machine_are_found_by_their_end(picture, write, load, place):
    files = [picture(f"upload/{name}") for name in ("a.png", "b.png")]
    rows = [f"{place.format(name)},cat" for name in ("gone.png", "a.png", "b.png")]
    write("export.csv", "\n".join(["image,label", *rows]))
    data = load("audit: export.csv, images: upload")
    assert (data.audit.paths, data.summary.skipped) == (files, 1)


@pytest.fixture
def one_hot(picture, write):
    def one_hot(head, *rows):
        lines = [f"{picture(f'{n}.png').name}, {row}" for n, row in enumerate(rows)]
        write("t.csv", "\n".join([f"filename, {head}", *lines]))

    return one_hot


def test_the_column_that_holds_the_one_is_the_label(one_hot, load):
    one_hot("dog, Unlabeled, cat, indoor", "1,0,0,1", "0,0,1.0,1", "0,1,0,0", "0,0,1,0")
    data = load("audit: t.csv, attributes: [indoor]")
    assert (data.audit.labels.tolist(), data.summary.skipped) == ([1, 0, 0], 1)


def test_a_one_hot_cell_that_is_neither_is_named(one_hot, load):
    one_hot("cat, dog", "1e0,0", "0,1", "0,1", "n/a,0")
    with pytest.raises(InputError, match=r"line 5: the class 'cat = n/a' is unknown"):
        load("audit: t.csv")


def test_a_one_hot_column_that_fits_no_class_is_named(one_hot, load):
    one_hot("cat, dogs", "1,0", "0,1")
    with pytest.raises(InputError, match=r"'dogs' is unknown.*Did you mean 'dog'"):
        load("audit: t.csv")
    assert load("audit: t.csv, values: {label: {dogs: dog}}").audit.labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    "table",
    [
        "path,label\na.png,cat\nb.png,cat\n./a.png,dog\nb.png,dog",
        "path,label\nb.png,cat\na.png,cat|dog",
        "path,label\nb.png,cat\na.png,cat dog",
        "path,cat,dog\nb.png,1,0\na.png,1,1",
    ],
)
def test_multi_label_data_is_named_as_such(picture, write, load, table):
    picture("a.png")
    picture("b.png")
    write("t.csv", table)
    with pytest.raises(InputError, match=r"t.csv, line [34].*multi-label"):
        load("audit: t.csv")


def test_a_link_to_a_folder_that_is_gone_is_named(picture, load, tmp_path):
    picture("data/cat/a.png")
    (tmp_path / "data/cat/b.png").symlink_to("../gone.png")
    assert load("audit: data").summary.skipped == 1
    (tmp_path / "data/dog").symlink_to("../disk/dog")
    with pytest.raises(InputError, match=r"data/dog is a link to \.\./disk/dog"):
        load("audit: data")
    picture("disk/dog/a.png")
    assert load("audit: data").audit.labels.tolist() == [0, 1]


def test_pictures_inside_parquet(picture, load, tmp_path):
    features = {"label": {"names": ["dog", "cat"], "_type": "ClassLabel"}}
    about = {"huggingface": json.dumps({"info": {"features": features}})}
    (tmp_path / "hub").mkdir()
    contents = [picture(f"{n}.png").read_bytes() for n in range(4)]
    names, labels = ["a.png", "../a.png", None, "b.png"], [0, 1, 1, -1]
    rows = [
        {"photo": {"bytes": content, "path": name}, "label": label}
        for content, name, label in zip(contents, names, labels, strict=True)
    ]
    for n in (0, 1):
        table = pa.Table.from_pylist(rows[2 * n : 2 * n + 2], metadata=about)
        pq.write_table(table, tmp_path / f"hub/test-0000{n}-of-00002.parquet")
    data = load("audit: hub")
    assert [path.read_bytes() for path in data.audit.paths] == contents[:3]
    assert (data.audit.labels.tolist(), data.summary.skipped) == ([1, 0, 0], 1)
    assert len({path.parent for path in data.audit.paths}) == 1
    data = load("audit: hub/test-00000-of-00002.parquet, values: {label: {0: cat}}")
    assert data.audit.labels.tolist() == [0, 0]
    assert "one of 2 files" in data.warnings[0]
    shutil.move(tmp_path / "hub/test-00001-of-00002.parquet", tmp_path)
    with pytest.raises(InputError, match="1 of a table's 2 files"):
        load("audit: hub")


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_no_room_to_unpack_the_pictures_is_named(picture, load, tmp_path, monkeypatch, code):
    row = {"image": {"bytes": picture("a.png").read_bytes(), "path": "a.png"}, "label": "cat"}
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / "t.parquet")
    write = Path.write_bytes

    def no_pictures(path, content):
        if path.suffix == ".png":
            raise OSError(code, "full")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", no_pictures)
    with pytest.raises(InputError, match=r"no room.*t\.parquet.*TMPDIR"):
        load("audit: t.parquet")


def test_a_merged_cell_gives_its_value_to_every_row(picture, load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Our patients"])
    book.active.append(["path", "label", "person"])
    for n in range(6):
        book.active.append([picture(f"{n}.png").name, "cat" if n < 4 else "dog", f"p{n // 3}"])
    for cells in ("A1:C1", "B3:B6", "C3:C5", "C6:C8"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    audit = load("audit: t.xlsx, unit: person").audit
    assert (audit.labels.tolist(), audit.units.tolist()) == ([0] * 4 + [1] * 2, [0] * 3 + [1] * 3)


@pytest.mark.parametrize("keys", ["audit: t.csv", "audit: whole.csv, train: t.csv"])
def test_many_images_with_no_unit_are_refused(picture, write, load, keys):
    write("whole.csv", f"path,label,person\n{picture('own.png').name},cat,q")
    for blanks in (2, 9):
        rows = [f"{picture(f'{n}.png').name},cat,{'' if n < blanks else n}" for n in range(20)]
        write("t.csv", "\n".join(["path,label,person", *rows]))
        if blanks == 2:
            assert "has no “person”" in load(f"{keys}, unit: person").warnings[0]
    with pytest.raises(InputError, match=r"t.csv, line 2: this is the first of 9 .* no 'person'"):
        load(f"{keys}, unit: person")


def test_a_training_file_that_is_missing_still_tells_its_unit(picture, write, load):
    names = [picture(f"{n}.png").name for n in range(3)]
    write("a.csv", f"path,label,person\n{names[0]},cat,x\n{names[1]},cat,y")
    write("t.csv", f"path,label,person\ngone.png,cat,x\n{names[2]},cat,z")
    assert load("audit: a.csv, train: t.csv, unit: person").audit.names == [names[1]]


def test_training_rows_are_not_audited_through_a_forgotten_split(picture, write, load):
    rows = [f"{picture(f'{n}.png').name},cat,{s}" for n, s in enumerate(["train", "test", ""])]
    write("t.csv", "\n".join(["path,label,Split", *rows]))
    with pytest.raises(InputError, match=r"'Split' marks some rows as training.*data.split"):
        load("audit: t.csv")
    data = load("audit: t.csv, split: {column: split, audit: test, train: train}")
    assert (data.audit.names, data.left_out[0].reason) == (["1.png"], "it is in no split")
