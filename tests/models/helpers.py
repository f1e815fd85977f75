import numpy as np
import torch
import transformers
import yaml
from PIL import Image
from torch import nn

from auditor.models.loading import load_model
from auditor.models.trial import try_on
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


def tried(model, images=None):
    """The model, once it has passed the trial on an audit's images."""
    images = images or pictures(12)
    paths = [model.spec.folder / f"{row}.png" for row in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        image.save(path)
    try_on(model, paths)
    return model


def program(folder, kind, network, shape=(2, 3, 32, 32), free=False, **keys):
    example = (torch.zeros(shape),)
    if kind == "onnx":
        axes = {"x": {0: "batch"}} if free else None
        mode = torch.onnx.TrainingMode.PRESERVE
        options = {"training": mode, "do_constant_folding": False} if network.training else {}
        options |= {"input_names": ["x"], "dynamic_axes": axes, "dynamo": False}
        torch.onnx.export(network, example, folder / "m", **options)
    else:
        shapes = [{0: torch.export.Dim("batch", max=3)}] if free else None
        with (folder / "m").open("wb") as file:
            torch.export.save(torch.export.export(network, example, dynamic_shapes=shapes), file)
    keys = {"preprocessing": SMALL, "classes": ANIMALS} | keys
    return loaded(folder, kind=kind, file="m", **keys)


def function(folder, body, **keys):
    """A model of `kind: python` that is this expression of the batch `x`."""
    (folder / "net.py").write_text(
        "import random, numpy as np, torch\nfrom tests.models.helpers import small_cnn\n"
        f"def build():\n    network = small_cnn().train()\n    return lambda x: {body}\n"
    )
    keys = {"preprocessing": SMALL, "classes": ANIMALS} | keys
    return loaded(folder, kind="python", name="net:build", weights="net.py", **keys)


class Step(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def forward(self, values):
        return self.change(values)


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


def tiny_vit(folder, shard="1GB", **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    settings = {"id2label": dict(enumerate(ANIMALS)), "initializer_range": 0.3} | settings
    config = transformers.ViTConfig(image_size=32, num_hidden_layers=2, **sizes, **settings)
    network = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    network.save_pretrained(folder, max_shard_size=shard)
    processor.save_pretrained(folder)
    return network, direct(network, processor(noise(), return_tensors="pt")["pixel_values"])
