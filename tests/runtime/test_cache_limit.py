import numpy as np
import pytest
from click.testing import CliRunner

from auditor.cli import main
from auditor.errors import InputError
from auditor.runtime.cache import Cache
from auditor.runtime.store import cache_limit


@pytest.fixture(autouse=True)
def _small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDITOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", "1MB")


def use(kind, count):
    """One run that needs `count` results of 20 kB. Return how many it computed."""
    cache, computed = Cache(), []

    def compute(batch):
        computed.extend(batch)
        return [np.full(2500, number) for number in batch]

    numbers = list(range(count))
    keys = list(map(str, numbers))
    rows = cache.map(compute, numbers, keys=keys, scope=[kind], batch_size=4, description="Test")
    assert [row[-1] for row in rows] == numbers
    assert cache.file.stat().st_size <= cache_limit()
    return len(computed)


def test_the_least_recently_used_goes_first(caplog):
    assert [use("first", 20), use("second", 20), use("first", 20)] == [20, 20, 0]
    assert [use("third", 20), use("first", 20), use("third", 20)] == [20, 0, 0]
    assert use("second", 20) > 10
    assert "limit" not in caplog.text


def test_a_run_larger_than_the_limit_works_and_says_so_once(caplog):
    assert use("large", 200) == 200
    assert caplog.text.count("Raise AUDITOR_CACHE_LIMIT") == 1
    assert 150 < use("large", 200) < 170


def test_a_lower_limit_shrinks_the_file(monkeypatch):
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", "5MB")
    assert [use("old", 200), use("new", 10)] == [200, 10]
    assert Cache().file.stat().st_size > 4e6
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", "1MB")
    assert [use("new", 10), use("new", 10)] == [0, 0]


def test_damage_to_a_full_cache_gives_right_results():
    use("old", 40)
    file, random = Cache().file, np.random.default_rng(0)
    whole = file.read_bytes()
    for place in random.integers(100, 5 * 4096, size=40):  # The tables' roots and the page map.
        file.write_bytes(whole[:place] + random.bytes(300) + whole[place + 300 :])
        use("new", 20)


@pytest.mark.parametrize(
    ("text", "size"), [("2.5GB", 25e8), (" 500 mb ", 5e8), ("2G", 2e9), ("1GiB", 2**30), ("", 1e10)]
)
def test_limits(monkeypatch, text, size):
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", text)
    assert cache_limit() == size


@pytest.mark.parametrize("text", ["5", "0", "1,5GB", "-1GB", "10kB", "lots", "1GB2"])
def test_a_limit_that_is_no_size(monkeypatch, text):
    monkeypatch.setenv("AUDITOR_CACHE_LIMIT", text)
    with pytest.raises(InputError, match=r"AUDITOR_CACHE_LIMIT.*500MB"):
        Cache()


def test_the_command_shows_and_clears():
    def words(*options):
        result = CliRunner().invoke(main, ["cache", *options], catch_exceptions=False)
        assert result.exit_code == 0
        return " ".join(result.output.split())

    assert "no results" in words()
    assert not Cache().file.parent.exists()
    use("captioner", 10), use("outputs", 5)
    assert "Captions 10 201.3 KB yes Audited models' outputs 5 100.6 KB no" in words()
    assert "of at most 1.0 MB" in words()
    assert "Cleared" in words("--clear")
    assert np.full(20, 9).tobytes() not in Cache().file.read_bytes()
    assert ("no results" in words(), use("captioner", 10)) == (True, 10)
