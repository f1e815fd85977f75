import subprocess
import sys

import numpy as np
import pytest

from auditor.errors import InputError
from auditor.runtime.cache import Cache

NUMBERS = list(range(200))
SHARER = """
import sys, numpy as np
from pathlib import Path
from auditor.runtime.cache import Cache
input()
numbers = np.random.default_rng(int(sys.argv[2])).permutation(200).tolist()
rows = Cache(Path(sys.argv[1])).map(
    lambda batch: [np.full(20, n) for n in batch], numbers,
    keys=list(map(str, numbers)), scope=["test"], batch_size=4, description="Filling",
)
assert [row[0] for row in rows] == numbers
"""


def fill(cache, scope=("test",)):
    """Check every result, and return those that had to be computed."""
    computed = []

    def compute(batch):
        computed.extend(batch)
        return [np.full(20, number) for number in batch]

    keys = list(map(str, NUMBERS))
    rows = cache.map(compute, NUMBERS, keys=keys, scope=scope, batch_size=200, description="Test")
    assert np.array_equal(rows, [np.full(20, number) for number in NUMBERS])
    return computed


def test_only_the_same_scope_is_reused(tmp_path):
    cache = Cache(tmp_path)
    assert [fill(cache), fill(cache)] == [NUMBERS, []]
    assert [fill(cache, ["other"]), fill(cache, None), fill(cache, None)] == [NUMBERS] * 3


def test_damage_anywhere_in_the_file_gives_right_results(tmp_path):
    cache = Cache(tmp_path)
    fill(cache)
    whole, random = cache.file.read_bytes(), np.random.default_rng(0)
    schema = whole.index(b"CREATE TABLE")
    places = [*range(112), *range(schema - 30, schema + 80), *random.integers(len(whole), size=60)]
    for place in places:
        damaged = bytearray(whole)
        damaged[place] ^= int(random.integers(1, 256))
        cache.file.write_bytes(damaged)
        fill(cache)


def test_processes_share_a_new_cache(tmp_path):
    commands = ([sys.executable, "-c", SHARER, tmp_path / "new", str(seed)] for seed in range(3))
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    processes = [subprocess.Popen(command, bufsize=0, **pipes) for command in commands]
    for process in processes:
        process.stdin.write(b"\n")
    messages = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], messages
    assert fill(Cache(tmp_path / "new")) == []


def test_a_place_that_cannot_hold_a_cache(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="AUDITOR_CACHE"):
        fill(Cache(tmp_path / "file"))
