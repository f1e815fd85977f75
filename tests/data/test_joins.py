import gzip

import pytest

from auditor.errors import InputError

JOINED = "audit: list.txt, join: [all.csv.gz]"


@pytest.fixture(autouse=True)
def pictures(picture, write):
    for name in "abc":
        picture(f"part/{name}.png")
    write("list.txt", "a.png\nb.png\n")


@pytest.fixture
def join(write):
    return lambda text: write("all.csv.gz", gzip.compress(text.encode()))


def test_a_bad_cell_is_reported_in_the_table_that_holds_it(load, join):
    join("path,label\nc.png,cat\nb.png,dog\na.png,cow\n")
    with pytest.raises(InputError, match=r"all\.csv\.gz, line 4: the class 'cow'"):
        load(JOINED)


def test_rows_that_the_joined_table_lacks_are_counted(load, join):
    join("path,label\na.png,cat\nB.PNG,dog\n")
    data = load(JOINED)
    assert (data.summary.n, data.summary.skipped) == (1, 1)
    assert any(
        "all.csv.gz gives no values for 1 row" in w and "line 2 on" in w and "“path”" in w
        for w in data.warnings
    )


def test_numpy_numbers_a_full_stop_and_a_fence_change_nothing(load, write, join):
    write("t.csv", "```csv\npath,study,split\na,0,test.\nb,1,test\nc,1,train\n```\n")
    join("study,label\n0.000000e+00,0.000000e+00\n1.000000e+00,1.000000e+00\n")
    data = load(
        "audit: t.csv, join: [{table: all.csv.gz, on: study}], values: {label: {0: cat, 1: dog}}, "
        "split: {column: split, audit: test}"
    )
    assert (data.audit.names, list(data.audit.labels)) == (["a", "b"], [0, 1])
    assert data.summary.skipped == 0
