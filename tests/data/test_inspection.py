"""The data check with a cache: it decodes less, and misses no change."""

import os

import pytest
from PIL import Image

from auditor.data.images import inspection
from auditor.data.images.inspection import inspect_images
from auditor.runtime.cache import Cache


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache")


@pytest.fixture
def decoded(monkeypatch):
    """The name of each file that is decoded."""
    names, look = [], inspection._summary
    monkeypatch.setattr(
        inspection, "_summary", lambda path, reading: names.append(path.name) or look(path, reading)
    )
    return names


def test_the_cache_changes_no_result_and_keeps_no_failure(picture, write, tmp_path, cache, decoded):
    files = [picture("a.png"), picture("b.jpg"), write("text.jpg", "words"), tmp_path / "no.jpg"]
    files.append(tmp_path / "copy.bmp")
    Image.open(files[0]).save(files[-1])
    expected = inspect_images(files, None)
    assert expected[files[0]].picture == expected[files[-1]].picture != expected[files[1]].picture
    assert inspect_images(files, None, cache) == expected
    decoded.clear()
    assert inspect_images(files, None, cache) == expected
    assert decoded == ["text.jpg", "no.jpg"]


@pytest.mark.parametrize("place", [0, -1])
def test_a_change_that_keeps_the_size_and_the_date_is_seen(picture, cache, place):
    file = picture("a.bmp")
    before, dates = inspect_images([file], None, cache)[file], file.stat()
    content = bytearray(file.read_bytes())
    content[place] ^= 0xFF
    file.write_bytes(content)
    os.utime(file, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    after = inspect_images([file], None, cache)[file]
    assert after == inspect_images([file], None)[file]
    assert after.picture != before.picture


def test_another_decoder_looks_again(picture, cache, decoded, monkeypatch):
    files = [picture("a.png")]
    inspect_images(files, None, cache)
    monkeypatch.setattr(inspection, "version", lambda _: "99")
    inspect_images(files, None, cache)
    assert decoded == ["a.png", "a.png"]
