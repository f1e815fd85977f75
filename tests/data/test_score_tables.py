"""Predictions of many classes, past the limit on cells of text."""

import numpy as np
import pytest

from auditor.data.tables import formats as table_formats
from auditor.data.tables import score_tables
from auditor.data.tables.score_tables import read_scores
from auditor.errors import InputError

pyarrow = pytest.importorskip("pyarrow")
parquet = pytest.importorskip("pyarrow.parquet")
COLUMNS = {"cat": [0.25, 1.0], "path": [" a.png", "b.png"], "dog": [1, 0], "note": ["x", None]}


@pytest.fixture
def large(tmp_path, monkeypatch):
    for module in (score_tables, table_formats):
        monkeypatch.setattr(module, "MAX_CELLS", 6)

    def read(**columns):
        parquet.write_table(pyarrow.table(COLUMNS | columns), tmp_path / "p.parquet")
        return read_scores(tmp_path / "p.parquet", encoding=None)

    return read


def test_numbers_and_paths_are_found_by_name(large):
    table = large()
    assert table.values(table.path_column()) == ["a.png", "b.png"]
    assert table.numbers([table.column("dog"), table.column("cat")]).tolist() == [[1, 0.25], [0, 1]]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([0.5, None], r"line 2, column .cat.: the cell is empty"),
        ([np.inf, 0.5], r"line 1, column .cat."),
        (["0.5", "0.5"], "holds text"),
    ],
)
def test_what_is_no_number_is_refused_with_its_place(large, cells, message):
    table = large(cat=cells)
    with pytest.raises(InputError, match=message):
        table.numbers([table.column("cat")])


def test_the_limits_are_named_with_the_way_out(large, tmp_path, monkeypatch):
    (tmp_path / "p.csv").write_text("path,a,b\n" + "x.png,1,0\n" * 5)
    with pytest.raises(InputError, match=r"limit of 6 cells.*Parquet"):
        read_scores(tmp_path / "p.csv", encoding=None)
    monkeypatch.setattr(score_tables, "MAX_NUMBERS", 7)
    with pytest.raises(InputError, match="limit of 7 cells"):
        large()
