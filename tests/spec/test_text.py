"""Bytes to text, on files too short for any guess."""

from pathlib import Path

import pytest

from auditor.spec.text import decode, read_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("text", ["café", "Zürich\n", "25°C", "ÉTÉ", "a,€5\n", "path,Müller\n"])
def test_short_files_are_read_as_meant(text, encoding):
    assert decode(text.encode(encoding), Path("a.txt"))[0] == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mark_outweighs_the_named_encoding(encoding):
    assert decode("ночь".encode(encoding), Path("a.txt"), encoding="cp1251")[0] == "ночь"


def test_windows_1252_is_never_assumed_in_silence(tmp_path, caplog):
    (file := tmp_path / "a.txt").write_bytes("ночь".encode("cp1251"))
    read_text(file)
    assert "a.txt is not UTF-8 and was read as Windows-1252" in caplog.text
