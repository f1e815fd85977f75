import numpy as np
import pytest
import timm
import torch
from captum.concept import TCAV, Concept
from PIL import Image
from skimage import data as photos
from torch.utils.data import DataLoader

from auditor.analyses.shared.layers import NotAvailableError, activations_and_gradients
from auditor.analyses.tcav.algorithm import tcav, tcav_layer
from auditor.analyses.tcav.vectors import score_concept
from auditor.errors import InputError
from tests.models.helpers import ANIMALS, live, loaded, pictures, small_cnn


def crops(photo, count, seed):
    random, image = np.random.default_rng(seed), Image.fromarray(photo).convert("RGB")
    corners = random.integers(0, np.array(image.size) - 160, (count, 2))
    return [image.crop((x, y, x + 160, y + 160)) for x, y in corners.tolist()]


@pytest.mark.parametrize(
    ("name", "arguments", "layer", "too_late"),
    [
        ("resnet18", {}, "layer3", "layer4"),
        ("vit_tiny_patch16_224", {"depth": 4, "img_size": 64}, "blocks.2", "norm"),
    ],
)
def test_a_nonlinearity_follows_the_layer(tmp_path, name, arguments, layer, too_late):
    torch.manual_seed(0)
    network = timm.create_model(name, num_classes=3, **arguments)
    model = loaded(tmp_path, network, kind="timm", classes=ANIMALS)
    chosen = tcav_layer(model)
    assert chosen.name == layer
    _, gradients = activations_and_gradients(model, chosen, model.prepare(pictures(2)), [0, 0])
    assert (gradients[0] - gradients[1]).norm() > 0.01 * gradients[0].norm()
    with pytest.raises(InputError, match=f"no nonlinearity follows {too_late}.*such as {layer}"):
        tcav_layer(model, too_late)


def test_a_colour_that_the_model_uses_is_found(tmp_path):
    network = small_cnn()
    model = live(tmp_path, network)
    red, blue = (
        [
            Image.blend(image, Image.new("RGB", (32, 32), colour), 0.4)
            for image in pictures(30, seed=i)
        ]
        for i, colour in enumerate(("red", "blue"))
    )
    redness = model.run_images(red).latents.mean(0) - model.run_images(blue).latents.mean(0)
    network[-1].weight.data[:2] = torch.from_numpy(np.stack([redness, -redness]))
    images = {0: pictures(20, seed=5), 1: pictures(20, seed=6)}
    keys = {"images": images, "seed": 0}
    scores = tcav(model, tcav_layer(model), concepts={"red": red, "blue": blue}, **keys)
    assert min(scores["red"][0].score, scores["blue"][1].score) > 0.9
    assert max(scores["red"][1].score, scores["blue"][0].score) < 0.1
    assert (len(scores["red"][0].runs), scores["red"][0].p) == (10, 0.001)
    assert scores["red"][0].cav_accuracy > 0.9
    against_others = tcav(model, tcav_layer(model), concepts={"red": red}, others=blue, **keys)
    assert against_others["red"] == scores["red"]
    with pytest.raises(NotAvailableError, match="'red' has 5 examples"):
        tcav(model, tcav_layer(model), concepts={"red": red[:5], "blue": blue}, **keys)


def test_random_concepts_are_significant_one_time_in_twenty():
    random = np.random.default_rng(0)
    alarms = []
    for seed in range(300):
        examples = random.normal(size=(40, 100)) * np.linspace(3, 0.1, 100)
        gradients = random.normal(size=100) + random.normal(size=(20, 100))
        score = score_concept(
            gram=examples @ examples.T,
            is_concept=np.arange(40) < 20,
            slopes={0: gradients @ examples.T},
            runs=2,
            seed=seed,
        )
        alarms.append(score[0].p <= 0.05)
    assert 0.02 <= np.mean(alarms) <= 0.08


@pytest.mark.real_models
@pytest.mark.filterwarnings("ignore")
def test_scores_agree_with_captum_within_its_spread(tmp_path):
    small = {"size": 64, "resize": 64}
    model = loaded(tmp_path, kind="timm", name="resnet18.a1_in1k", preprocessing=small)
    concepts = {"brick": crops(photos.brick(), 30, 0), "grass": crops(photos.grass(), 30, 1)}
    images = {281: crops(photos.chelsea(), 30, 2), 967: crops(photos.coffee(), 30, 3)}
    ours = tcav(model, tcav_layer(model), concepts=concepts, images=images, seed=0)["brick"]

    sets = [
        Concept(index, name, DataLoader(model.prepare(examples).contiguous(), batch_size=30))
        for index, (name, examples) in enumerate(concepts.items())
    ]
    network = model.module.to(memory_format=torch.contiguous_format)
    theirs = {index: [] for index in images}
    for run in range(10):
        torch.manual_seed(run)
        np.random.seed(run)
        captum = TCAV(network, "layer3", save_path=str(tmp_path / str(run)))
        for index, scored in images.items():
            pixels = model.prepare(scored).contiguous().requires_grad_()
            result = captum.interpret(pixels, [sets], target=index)
            theirs[index].append(result["0-1"]["layer3"]["sign_count"][0].item())
    for index, runs in theirs.items():
        assert min(runs) <= ours[index].score <= max(runs)
