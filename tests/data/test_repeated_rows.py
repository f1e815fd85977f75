import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from auditor.data.loading import load_data
from auditor.errors import InputError
from auditor.spec.loading import load_spec
from auditor.tasks.truth.reader import truth_reader

READERS = "path,label\na.png,yes\na.png,no\na.png,no\nb.png,yes\nb.png,no\nc.png,yes\nc.png,yes\n"


@pytest.fixture(autouse=True)
def pictures(picture):
    for name in "abcd":
        picture(f"{name}.png")


def labels(data, classes):
    return {n: classes[k] for n, k in zip(data.audit.names, data.audit.labels, strict=True)}


def test_an_image_with_a_row_for_each_box_counts_once(load, write):
    write("t.csv", "path,x,label\na.png,1,dog\nb.png,,cat\n./a.png,2,Dog\na,3,dog\n")
    data = load("audit: t.csv")
    assert (data.summary.n, data.summary.listed, list(data.audit.labels)) == (2, 2, [1, 0])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("majority", {"a.png": "no", "c.png": "yes"}),
        ("any", {"a.png": "yes", "b.png": "yes", "c.png": "yes"}),
        ("unknown", {"c.png": "yes"}),
    ],
)
def test_the_spec_says_what_holds_where_rows_disagree(load, write, rule, expected):
    write("t.csv", READERS)
    data = load(f"audit: t.csv, repeated: {rule}", ["no", "yes"])
    assert labels(data, ["no", "yes"]) == expected
    assert data.summary.skipped == 3 - len(expected)


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        ("path,label\na.png,cat\na.png,dog\n", "", "line 3.*data.repeated: majority"),
        ("path,label\na.png,cat\na.png,dog\n", "repeated: any", "which class wins"),
        ("path,label,sex\na.png,cat,F\na.png,cat,M\n", "attributes: sex", "data.repeated"),
        ("path,label,who\na.png,cat,1\na.png,cat,2\n", "unit: who, repeated: any", "one unit"),
    ],
)
def test_rows_that_disagree_are_refused(load, write, table, keys, message):
    write("t.csv", table)
    with pytest.raises(InputError, match=message):
        load(f"audit: t.csv, {keys}")


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis"])
def test_no_unit_is_matched_on_guessed_text(load, write, encoding):
    write("t.csv", "path,label,who\na.png,cat,Иван\nb.png,dog,Olga\n")
    write("train.csv", "path,label,who\nc.png,cat,Иван\n".encode(encoding))
    with pytest.raises(InputError, match=r"data\.encoding"):
        load("audit: t.csv, train: train.csv, unit: who")
    data = load(f"audit: t.csv, train: train.csv, unit: who, encoding: {encoding}")
    assert data.audit.names == ["b.png"]


@pytest.mark.parametrize("key", ["quote", "ignore"])
def test_a_column_that_the_spec_names_must_exist(load, write, key):
    write("t.csv", "path,label,site\na.png,cat,north\n")
    with pytest.raises(InputError, match=rf"data\.{key}.*Did you mean 'site'"):
        load(f"audit: t.csv, {key}: [sight]")


def test_training_rows_show_under_any_name_of_their_column(load, write):
    write("t.csv", "path,label,Usage\na.png,cat,Training\nb.png,dog,PublicTest\n")
    with pytest.raises(InputError, match=r"data\.split: {column: Usage"):
        load("audit: t.csv")
    write("t.csv", "path,label,seen on\na.png,cat,train\nb.png,dog,bus\n")
    assert load("audit: t.csv").summary.n == 2


ROWS = [
    ("a", "dog", "F", "1"),
    ("a", "cat", "f", "1"),
    ("a", "Dog", "M", "1"),
    ("b", "cat", "m", "2"),
    ("b", "cat", "", ""),
    ("c", "dog", "M", "2"),
    ("d", "cat", "F", "3"),
]


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(*map(st.permutations, (ROWS, range(4), ["cat", "dog"], "wxyz")))
def test_no_order_and_no_name_changes_the_data(tmp_path, write, rows, columns, classes, names):
    def read(rows, columns, classes, names):
        files = dict(zip("abcd", names, strict=True))
        for own, name in files.items():
            write(f"{name}.png", (tmp_path / f"{own}.png").read_bytes())
        lines = [("path", "label", "sex", "who"), *((f"{files[r[0]]}.png", *r[1:]) for r in rows)]
        write("t.csv", "\n".join(",".join(line[n] for n in columns) for line in lines))
        keys = "audit: t.csv, repeated: majority, attributes: [sex], unit: who"
        head = "version: 1\nsystem: {name: Test}\nmodel: {kind: timm}\n"
        spec = load_spec(write("audit.yaml", f"{head}data: {{{keys}}}\n"))
        data = load_data(truth_reader(spec, classes))
        audit = data.audit
        found = [classes[n] for n in audit.labels]
        return data.summary, audit.digests, found, list(audit.units), [*audit.metadata.items()]

    assert read(rows, columns, classes, names) == read(ROWS, range(4), ["cat", "dog"], "wxyz")
