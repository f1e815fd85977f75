import io
import re
import shutil
import threading
import zlib
from collections import Counter
from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis.extra import numpy as arrays

from auditor import run_audit
from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.data.images import files as images
from auditor.instruments.captioner import CaptionNetwork
from auditor.instruments.embedder import TextNetwork, run_on_texts
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Source
from auditor.runtime.cache import Cache
from auditor.runtime.packing import pack, unpack
from auditor.runtime.passes import Pass
from tests import repeated_work
from tests.analyses.explanations.conftest import World

a_pass = partial(Pass, description="Work", scope=["test"], batch_size=4)


@pytest.fixture
def bare_world(tmp_path, monkeypatch):
    """Only the networks are stand-ins, so the instruments' passes and cache keys are real."""

    def unit(vectors):
        return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)

    def patches(_, prepared):
        return unit(np.tile(np.stack(prepared) - 99.5, 4))

    def texts(_, texts):
        seeds = (zlib.crc32(text.encode()) for text in texts)
        return unit(np.stack([np.random.default_rng(seed).normal(size=12) for seed in seeds]))

    def find(*, role, name, dtype, where):
        return Source(role, "stand-in", tmp_path, "0", dtype, where)

    monkeypatch.setenv("AUDITOR_CACHE", str(tmp_path / "cache"))
    repeated_work.shorten_the_vocabulary(monkeypatch, 30)
    monkeypatch.setattr(Source, "find", find)
    for network in (ScorerNetwork, CaptionNetwork):
        monkeypatch.setattr(network, "prepare", lambda _, image: np.array(image.resize((4, 4))))
    monkeypatch.setattr(ScorerNetwork, "patches", patches)
    monkeypatch.setattr(ScorerNetwork, "images", lambda _, p: unit(patches(_, p).mean(axis=(1, 2))))
    monkeypatch.setattr(ScorerNetwork, "texts", texts)
    monkeypatch.setattr(TextNetwork, "texts", texts)
    monkeypatch.setattr(CaptionNetwork, "run", lambda _, p: [f"A wall of {x.max()}." for x in p])
    return World(tmp_path / "first checkout")


def test_one_decode_serves_three_passes_and_the_model_gets_its_own_input(bare_world, monkeypatch):
    network, seen, decoded, decode = bare_world.network(), [], Counter(), images._decode
    spec = bare_world.spec()
    audit = Audit(spec, read_inputs(spec, network), Gallery(bare_world.folder))
    network.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    with monkeypatch.context() as patch:
        patch.setattr(images, "_decode", lambda p, *rest: decoded.update([p]) or decode(p, *rest))
        appearance = Services(audit, *audit.problems).appearance
        assert len(appearance.measures) == len(appearance.embeddings) == 120
    assert decoded == Counter(audit.data.audit.paths)
    pictures = [images.open_image(path) for path in audit.data.audit.paths]
    assert torch.equal(torch.cat(seen), audit.model.prepare(pictures))


def test_a_restored_cache_serves_new_weights_in_another_checkout(bare_world, tmp_path, monkeypatch):
    def computed(world, blue):
        spec = world.spec(analyses=["keywords", "shortcuts"], naming={"k": 60, "null_draws": 0})
        bundle = run_audit(spec, world.folder / "bundle", model=world.network(blue=blue))
        log, counts = (bundle.path / "run.log").read_text(encoding="utf-8"), Counter()
        for work, count in re.findall(r"INFO (.*): \d+ cached, (\d+) to compute", log):
            counts[work] += int(count)
        return counts

    first = computed(bare_world, 0.0)
    monkeypatch.setenv("AUDITOR_CACHE", str(shutil.copytree(tmp_path / "cache", tmp_path / "new")))
    second = computed(World(tmp_path / "second checkout"), 0.01)
    for work in ("Captioning", "Scoring images", "Encoding concepts", "Measuring pixels"):
        assert (first[work] > 0, second[work]) == (True, 0), work
    assert second["Classifying audit images"] == 120


def test_reading_overlaps_the_model_and_stays_a_few_batches_ahead(tmp_path):
    opened, ahead, next_batch_read = [], [], threading.Event()

    @contextmanager
    def read(number):
        opened.append(number)
        if number >= 4:
            next_batch_read.set()
        yield number

    def run(_, batch):
        assert next_batch_read.wait(30)
        ahead.append(len(opened) - batch[0])
        return batch

    numbers = list(range(200))
    (found,) = Cache(tmp_path).run(a_pass(read=read, run=run), numbers, keys=[*map(str, numbers)])
    assert found.tolist() == numbers
    assert max(ahead) <= 12


def test_columns_repeats_and_passes_that_lack_different_items(tmp_path):
    calls = []

    def both(_, words):
        calls.extend(words)
        return np.array([[len(word)] * 2 for word in words], np.float32), [w * 2 for w in words]

    doubled = a_pass(run=both)
    lengths = a_pass(scope=["other"], run=lambda _, words: [*map(len, words)])
    words, cache = ["a", "bb", "a", "", "dddd", "bb", "é"], Cache(tmp_path)
    cache.run(doubled, ["bb"], keys=["bb"])
    cache.plan(doubled, keys=words)
    assert cache.run(lengths, words, keys=words)[0].tolist() == [*map(len, words)]
    assert calls == ["bb", "a", "", "dddd", "é"]
    for source in (cache, Cache(tmp_path)):
        sizes, twice = source.run(doubled, words, keys=words)
        assert (sizes.dtype, sizes[:, 1].tolist()) == (np.float32, [*map(len, words)])
        assert twice.tolist() == [word * 2 for word in words]
    assert len(calls) == 5


def test_texts_are_batched_by_length_and_returned_in_order(tmp_path):
    batches, texts = [], ["x" * length for length in (9, 1, 8, 2, 7, 3, 6, 4)]
    work = a_pass(run=lambda _, batch: batches.append([*map(len, batch)]) or batches[-1])
    assert run_on_texts(work, texts, Cache(tmp_path)).tolist() == [*map(len, texts)]
    assert batches == [[1, 2, 3, 4], [6, 7, 8, 9]]


@given(
    arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.unicode_string_dtypes(),
        arrays.array_shapes(min_dims=0, min_side=0, max_side=3),
    )
)
def test_packed_arrays_are_numpys_own_files(array):
    np.testing.assert_array_equal(np.load(io.BytesIO(pack([array.T]))), array.T, strict=True)
    np.save(file := io.BytesIO(), array.T)
    for found in unpack(file.getvalue() + pack([array.T])):
        np.testing.assert_array_equal(found, array.T, strict=True)
