"""The default instruments, bare, against the same models as their libraries run them."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers as hf
from PIL import Image

from auditor.data.images.files import open_image
from auditor.demo.pictures import photo
from auditor.instruments import scorer_network
from auditor.instruments.captioner import CaptionNetwork
from auditor.instruments.cpu_kernels import has_kernels
from auditor.instruments.embedder import TextNetwork
from auditor.instruments.instruments import fastest_precision
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Source, once
from auditor.spec.settings import Instruments
from benchmarks import tasks
from tests import recording

PHOTOS = ("chelsea", "coffee")
SENTENCES = ["a photo with a cat.", "a photo with a cup of coffee on a table."]


def source(role, precision):
    return Source.find(role=role, name=getattr(Instruments(), role), dtype=precision, where="test")


@pytest.fixture(scope="module")
def network():
    return ScorerNetwork(source("scorer", fastest_precision()))


@pytest.mark.real_models
def test_the_recorded_vectors_are_what_the_scorer_gives_today(network, tmp_path):
    stored = recording.read()
    texts = list(stored["texts"])[:: len(stored["texts"]) // 16]
    rows = tasks.texture_rows(tmp_path, "audit", 60)
    rows = tasks.planted(rows, "cat", {"grass": 0.5, "gravel": 0.5}, tmp_path)[::15]
    pictures = [network.prepare(open_image(row.path)) for row in rows]
    for kind, keys, live in (
        ("texts", texts, network.texts(texts)),
        ("images", list(map(recording.picture_key, pictures)), network.images(pictures)),
    ):
        assert set(keys) <= set(stored[kind]), "The pictures have changed. Run `make recording`."
        likeness = live @ np.stack([stored[kind][key] for key in keys]).T
        assert likeness.diagonal().min() > 0.998, "If the change is meant, run `make recording`."
        assert likeness.argmax(axis=1).tolist() == list(range(len(keys)))


@pytest.mark.real_models
def test_the_recorded_patches_and_features_are_what_the_networks_give_today(network, tmp_path):
    stored, rows = recording.read(), tasks.texture_rows(tmp_path, "audit", 40)
    rows = tasks.planted(rows, "cat", {"grass": 0.5, "gravel": 0.5}, tmp_path, seed=1)
    paths = [row.path for row in rows if row.attributes["cat"] == "yes"][::20]

    pictures = [network.prepare(open_image(path)) for path in paths]
    cat = network.texts(SENTENCES[:1])[0]
    for picture, live in zip(pictures, network.patches(pictures), strict=True):
        maps = [grid @ cat for grid in (live, stored["patches"][recording.picture_key(picture)])]
        assert np.corrcoef(*map(np.ravel, maps))[0, 1] > 0.9, "Run `make recording`."

    live = tasks.backbone().features(paths)
    with pytest.MonkeyPatch.context() as patch:
        recording.Replay(stored).install(patch)
        replayed = tasks.backbone()._forward(paths)
    assert not np.array_equal(replayed, live), "The pictures have changed. Run `make recording`."
    assert abs(replayed - live).max() < 0.01 * live.max(), "Run `make recording`."


@pytest.mark.real_models
@torch.no_grad()
def test_siglip_agrees_with_transformers_in_float32_whatever_the_batch(network):
    pictures = [photo(name) for name in PHOTOS]
    prepared = [network.prepare(picture) for picture in pictures]
    images, texts = network.images(prepared), network.texts(SENTENCES)

    processor = hf.AutoProcessor.from_pretrained(network.source.folder)
    model = hf.AutoModel.from_pretrained(network.source.folder, dtype=torch.float32)
    wanted = model(
        **processor(text=SENTENCES, images=pictures, padding="max_length", return_tensors="pt")
    )
    assert (images * wanted.image_embeds.numpy()).sum(axis=1).min() > 0.999
    assert (texts * wanted.text_embeds.numpy()).sum(axis=1).min() > 0.999
    network._kept.clear()
    assert network.images(prepared[1:])[0] == pytest.approx(images[1], abs=batch_tolerance())


@pytest.mark.real_models
def test_a_map_of_a_scored_picture_takes_no_second_pass_and_is_the_same(network, monkeypatch):
    cat, coffee = (network.prepare(photo(name)) for name in PHOTOS)
    network._kept.clear()
    alone = network.patches([cat])[0]
    network._kept.clear()
    passes = []
    with network._loaded[1].vision_model.register_forward_hook(
        lambda _, __, given: passes.append(len(given.last_hidden_state))
    ):
        network.images([coffee, cat])
        assert network.patches([cat])[0] == pytest.approx(alone, abs=max(batch_tolerance(), 1e-3))
        assert passes == [2]
        monkeypatch.setattr(
            scorer_network, "_MOST_KEPT_BYTES", next(iter(network._kept.values())).nbytes
        )
        network.images([cat[::-1].copy()])
        network.patches([cat])
        assert passes == [2, 1, 1]


def batch_tolerance():
    """Rounding depends on the batch in torch's own bfloat16 kernels."""
    has_amx = getattr(torch.cpu, "_is_amx_tile_supported", lambda: False)()
    return 1e-6 if has_kernels(getattr(torch, fastest_precision())) and not has_amx else 0.01


@pytest.mark.real_models
def test_smolvlm_gives_each_picture_its_own_caption():
    network = CaptionNetwork(
        source("captioner", fastest_precision()), prompt="What is in this picture?", tokens=12
    )
    cat, coffee = network.run([network.prepare(photo(name)) for name in PHOTOS])
    assert "cat" in cat.lower()
    assert "coffee" in coffee.lower()


@pytest.mark.real_models
def test_minilm_agrees_with_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    network = TextNetwork(source("embedder", "float32"))
    wanted = SentenceTransformer(str(network.source.folder), device="cpu").encode(SENTENCES)
    np.testing.assert_allclose(network.texts(SENTENCES), wanted, atol=1e-5)


def test_preparing_pictures_needs_no_weights(tmp_path):
    (tmp_path / "config.json").write_text('{"vision_config": {"image_size": 48}}')
    found = Source.find(role="scorer", name=str(tmp_path), dtype="float32", where="test")
    picture = Image.new("RGB", (2048, 100))
    assert CaptionNetwork(found, prompt="", tokens=1).prepare(picture).shape == (50, 1024, 3)
    assert ScorerNetwork(found).prepare(picture).shape == (48, 48, 3)
    assert picture.size == (2048, 100)


def test_the_processors_precision_is_the_one_torch_finds():
    native = torch.cpu._is_avx512_bf16_supported()
    assert fastest_precision() == ("bfloat16" if native else "float32")


@pytest.mark.parametrize(
    ("device", "generation", "wanted"),
    [("cuda", 7, "float32"), ("cuda:1", 8, "bfloat16"), ("mps", 8, "float32")],
)
def test_only_recent_nvidia_cards_get_bfloat16(monkeypatch, device, generation, wanted):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (generation, 0))
    assert fastest_precision(device) == wanted


def test_threads_load_a_network_once():
    class Network:
        @once
        def weights(self):
            time.sleep(0.02)
            return object()

    network = Network()
    with ThreadPoolExecutor(4) as threads:
        assert len(set(threads.map(lambda _: network.weights, range(4)))) == 1
    assert Network().weights is not network.weights
