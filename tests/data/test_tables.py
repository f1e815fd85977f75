import csv
import io
import json
import zipfile
from contextlib import suppress

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from auditor.data.tables.reader import parse_number, read_table
from auditor.data.tables.side_tables import read_answers, read_image_table
from auditor.errors import InputError

HEADER = ["path", "label", "site", "age"]
ROWS = [["a.png", "cat", "Zürich; Nord", "31"], ["b b.png", "dog", "", "4.5"]]
CSV = "path,label,site,age\na.png,cat,Zürich; Nord,31\nb b.png,dog,,4.5\n"
RECORDS = [
    {"path": "a.png", "label": "cat", "site": "Zürich; Nord", "age": 31},
    {"path": "b b.png", "label": "dog", "site": None, "age": 4.5},
]
shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def content(path, **options):
    table = read_table(path, **options)
    return table.columns, [row.cells for row in table.rows]


SAVED = {
    "plain": CSV,
    "bom": CSV.encode("utf-8-sig"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "unicode text": CSV.replace(",", "\t").encode("utf-16"),
    "semicolons": CSV.replace("Zürich; Nord", '"Zürich| Nord"').replace(",", ";").replace("|", ";"),
    "declared": "sep=|\n" + CSV.replace(",", "|"),
    "padded": CSV.replace(",", " , "),
    "title": "Audit images,,,\nFile,export 3\n,,,\n" + CSV,
    "empty rows": CSV.replace("\n", "\n,,,\n\n"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "comments": "# exported today\n" + CSV + "# end\n",
    "two joined": CSV.replace("b b", "\ufeffpath,label,site,age\nb b"),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json": json.dumps(RECORDS, indent=1),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_tables_as_people_save_them(write, way):
    assert content(write("table.txt", SAVED[way])) == (HEADER, ROWS)


def test_parquet(tmp_path):
    pq.write_table(pa.Table.from_pylist(RECORDS), tmp_path / "table.parquet")
    assert content(tmp_path / "table.parquet") == (HEADER, ROWS)


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "table.xlsx"
    book.active.append(["Read me first"])
    for row in (["Audit images"], [], HEADER, *(list(record.values()) for record in RECORDS)):
        (book["Data"] if "Data" in book else book.create_sheet("Data")).append(row)
    book.save(path)
    assert content(path) == (HEADER, ROWS)
    assert read_table(path).rows[0].line == 4
    book.copy_worksheet(book["Data"])
    book.save(path)
    with pytest.raises(InputError, match=r"data\.sheet"):
        read_table(path)
    assert content(path, sheet="Data") == (HEADER, ROWS)


@pytest.mark.parametrize(
    ("encoding", "word"),
    [("cp1251", "ночь"), ("shift_jis", "夜間"), ("gbk", "夜间"), ("mac_roman", "café")],
)
def test_other_code_pages_warn_until_they_are_named(write, encoding, word):
    path = write("table.csv", f"path,label\na.png,{word}\n".encode(encoding))
    (warning,) = read_table(path).notes
    assert "Windows-1252" in warning
    assert "data.encoding" in warning
    assert content(path, encoding=encoding)[1] == [["a.png", word]]
    with pytest.raises(InputError, match=r"line 2.*data\.encoding"):
        read_table(path, encoding="utf-8")


def test_columns_numbers_and_lines(write):
    table = read_table(write("t.csv", 'File Name;Score;Note\n\na.png;0,25;"x\ny"\nb.png;n/a\n'))
    assert (table.path_column(), table.find("SCORE"), table.find("other")) == (0, 1, None)
    assert table.number(table.rows[0], 1) == 0.25
    with pytest.raises(InputError, match="line 5, column 'Score'"):
        table.number(table.rows[1], 1)
    assert [parse_number(text) for text in ("25%", "1e-3", "nan", "1e999", "1,2,3")] == [
        *(0.25, 0.001, None, None, None)
    ]


def test_image_paths_from_other_systems(picture, write):
    image, accented = picture("Images/Cat/a.PNG"), picture("cafe\u0301.png")
    table = read_table(write("t.csv", CSV))
    for text in ("Images\\Cat\\a.PNG", ".\\images\\cat\\a.png", "D:\\w\\Images\\Cat\\a.PNG"):
        assert table.image_path(text) == image
    assert table.image_path("Images/Cat/a") == image
    assert table.image_path("café.png") == accented
    # D:\w has been found to be this folder, so D:\other is not.
    assert not table.image_path("D:\\other\\Images\\Cat\\a.PNG").exists()
    picture("Images/Cat/a.jpg")
    assert not read_table(table.path).image_path("Images/Cat/a").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("path,label\n", "no rows"),
        ("a.png,cat,day\nb.png,dog,day\n", "no header"),
        ("path,label\na.png,cat\nb,c.png,dog\n", "line 3 has 3 cells"),
        ('path,label\n"a.png,cat\nb.png,dog\n', "line 2: a quote is not closed"),
        ('{"path": "a.png"}\n{"path": ', "line 2: this is not valid JSON"),
        ('{"path": "a.png", "path": "b.png"}', "given twice"),
        ('{"path": ' + "[" * 100_000, "not valid JSON"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"\xd0\xcf\x11\xe0", "old or locked Excel file"),
        ("path,label\n" + "a,b\n" * 1_000_001, "1,000,000 rows"),
        ("path" + "," * 20_000_001, "20,000,000 cells"),
        ("path" + ",a" * 25_000, "25,000 columns"),
        ("path,label\n" + "a" * 2_000_001, "line 2 is past the limit"),
    ],
    ids=range(14),
)
def test_refusals_name_their_cause(write, text, cause):
    with pytest.raises(InputError, match=cause):
        read_table(write("t.csv", text))


def test_packed_tables_are_refused_before_they_are_unpacked(tmp_path):
    pq.write_table(pa.table({"path": pa.repeat("a", 1_000_001)}), tmp_path / "t.parquet")
    with pytest.raises(InputError, match="1,000,000 rows"):
        read_table(tmp_path / "t.parquet")
    with (
        zipfile.ZipFile(tmp_path / "t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(257):
            member.write(bytes(2**20))
    with pytest.raises(InputError, match="unpacks to 257 MB"):
        read_table(tmp_path / "t.xlsx")


cells = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0\r\ufeff\x1a"))


@shared_folder
@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=4), st.sampled_from(",;\t|"))
def test_what_a_csv_writer_writes_is_read_back(write, values, separator):
    rows = [[f"{number}.png", *pair] for number, pair in enumerate(values)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([HEADER[:3], *rows])
    trimmed = [[cell.strip() for cell in row] for row in rows]
    assert content(write("t.csv", text.getvalue())) == (HEADER[:3], trimmed)


PIECES = [*",;\t\n\"' #{}[]:\\/\0é", "path", "label", "site", "a.png", "cat", "1", "C:", "Total"]


@settings(shared_folder, max_examples=300)
@given(
    st.sampled_from(
        ["", "path,label,site\n", "path,label,site\na.png,cat,x\n", '{"path":', "PAR1"]
    ),
    st.lists(st.sampled_from(PIECES)).map(lambda parts: "".join(parts).encode()) | st.binary(),
)
def test_any_table_gives_data_or_an_input_error(picture, write, load, start, rest):
    picture("a.png")
    write("t.csv", start.encode() + rest)
    with suppress(InputError):
        summary = load("audit: t.csv, attributes: [site]").summary
        assert summary.n + summary.skipped == summary.listed


def test_side_tables(picture, write, load):
    for name in ("cat/a.png", "=cat/b.png", "dog/c.png"):
        picture(f"data/{name}")
    picture("left-out.png")
    dataset = load("audit: data", classes=["cat", "=cat", "dog"]).audit
    text = "Path,gender,note\n'=cat/b.png,'-x,\n../data/dog/c.png,,seen\ncat\\a.png,f,\n"
    path = write("checks/t.csv", text + "../left-out.png,m,\n")
    assert read_image_table(path, dataset) == {"gender": {0: "-x", 1: "f"}, "note": {2: "seen"}}
    for row, cause in (("cat/z.png,f,", "line 5.*not one of"), ("cat/a.png,m,", "Keep one")):
        with pytest.raises(InputError, match=cause):
            read_image_table(write("checks/t.csv", text + row), dataset)


def test_answers_are_read_from_the_column_that_the_review_page_writes(picture, write, load):
    for name in ("cat/a.png", "dog/b.png"):
        picture(f"data/{name}")
    dataset = load("audit: data").audit
    choices = {"coat colour": {"dark": 0, "pale": 1}, "age": {"young": 0, "old": 1}}

    def read(text):
        return read_answers(write("t.csv", text), dataset, choices, about="a probe", where="it")

    found = read("path,Coat_Colour,age\ncat/a.png,Pale,\ndog/b.png,,young\n")
    assert found == {"coat colour": {0: 1}, "age": {1: 0}}
    with pytest.raises(InputError, match="Write one of young, old"):
        read("path,age\ncat/a.png,pale\n")
    with pytest.raises(InputError, match="no column named after a probe"):
        read("path,size\ncat/a.png,small\n")
