import numpy as np
import torch
import yaml
from PIL import Image
from torch import nn

from auditor.models.loading import load_model
from auditor.spec.loading import load_spec

SMALL = {"resize": [32, 32], "size": 32, "mean": 0.5, "std": 0.5}
ANIMALS = ["ant", "bee", "cat"]


def spec_for(folder, data=None, **model):
    (folder / "images").mkdir(exist_ok=True)
    spec = {"version": 1, "system": {"name": "Test"}, "model": model}
    spec["data"] = data or {"audit": "images"}
    (folder / "audit.yaml").write_text(yaml.safe_dump(spec), encoding="utf-8")
    return load_spec(folder / "audit.yaml")


def loaded(folder, module=None, **model):
    return load_model(spec_for(folder, **model), module)


def live(folder, module, **model):
    keys = {"kind": "python", "name": "unused:build", "preprocessing": SMALL, "classes": ANIMALS}
    return loaded(folder, module, **(keys | model))


def small_cnn(outputs=3, inplace=False, seed=0):
    torch.manual_seed(seed)
    network = nn.Sequential(
        nn.Conv2d(3, 8, 3, 2, 1),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, 16, 3, 2, 1),
        nn.ReLU(inplace=inplace),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, outputs),
    )
    network[-1].weight.data *= 10
    return network.eval()


def pictures(count=3, size=(32, 32), seed=0):
    random = np.random.default_rng(seed)
    coarse = random.integers(0, 256, (count, 3, 3, 3), dtype=np.uint8)
    return [Image.fromarray(item).resize(size) for item in coarse]


def noise(size=(300, 200)):
    pixels = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8)
    return Image.fromarray(pixels)


def small_batch(images):
    return torch.tensor(np.stack(images)).permute(0, 3, 1, 2) / 127.5 - 1


def direct(network, batch):
    with torch.no_grad():
        result = network(batch)
    return getattr(result, "logits", result).softmax(1).numpy()


def probabilities(model, images):
    return np.exp(model.run_images(images).log_probabilities)
