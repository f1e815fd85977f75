"""A made-up audit of any size: small images, a tiny model with one shortcut, tiny instruments.

Each class is a pattern of coloured cells under noise. Some pictures of every class have a black
frame, and the model seldom recognises one class without it. The instruments are CLIP and LLaVA
with random weights, so words mean nothing to them; the pixel measures are the real ones.
"""

import itertools
from pathlib import Path

import numpy as np
import torch
import yaml
from PIL import Image

from auditor.spec.loading import POLICIES

CELLS, SIDE = 8, 32
PATTERN, NOISE, GREY = 20, 40, 128
FRAMED_SHARE = 0.4
GROUPS = ("north", "south", "east")
_SYLLABLES = ("ba", "do", "fi", "gu", "ka", "lo", "mi", "nu", "ro", "zi")


def class_names(classes: int) -> list[str]:
    return ["".join(name) + "x" for name in itertools.product(_SYLLABLES, repeat=3)][:classes]


def planted_class(classes: int) -> int:
    return 7 * classes // 10


def patterns_of(classes: int) -> np.ndarray:
    return np.random.default_rng(0).choice([-PATTERN, PATTERN], (classes, CELLS, CELLS, 3))


def network(classes: int) -> torch.nn.Module:
    """Picks the nearest pattern by the inner cells. Only the planted class reads the outer ones."""
    cell = SIDE // CELLS
    average = torch.nn.Conv2d(3, 3, cell, stride=cell, bias=False)
    # These hardly change the cells, and give TCAV a layer with a nonlinearity after it.
    same, bend = torch.nn.Conv2d(3, 3, 1, bias=False), torch.nn.Softplus(beta=0.05)
    head = torch.nn.Linear(3 * CELLS**2, classes)
    inner = np.pad(np.ones((CELLS - 2, CELLS - 2)), 1)[..., None].repeat(3, axis=2)
    weights = patterns_of(classes) * inner / NOISE**2
    bias = -GREY * weights.sum(axis=(1, 2, 3))
    # A frame halves the outer cells. Without one, the planted class loses this many logits.
    penalty, planted = 14, planted_class(classes)
    weights[planted] -= (1 - inner) / (1 - inner).sum() * penalty / (GREY / 2)
    bias[planted] += penalty
    with torch.no_grad():
        average.weight.copy_(torch.eye(3)[..., None, None].expand(3, 3, cell, cell) * 255 / cell**2)
        same.weight.copy_(torch.eye(3)[..., None, None])
        head.weight.copy_(torch.tensor(weights).permute(0, 3, 1, 2).flatten(1))
        head.bias.copy_(torch.tensor(bias))
    return torch.nn.Sequential(average, torch.nn.ReLU(), same, bend, torch.nn.Flatten(), head)


def write_images(folder: Path, *, images: int, classes: int, side: int = SIDE) -> list[str]:
    """Return the rows of their table. Any first part of them has the classes in equal shares."""
    rng, patterns, names = np.random.default_rng(1), patterns_of(classes), class_names(classes)
    for name in names:
        (folder / "images" / name).mkdir(parents=True, exist_ok=True)
    rows, edge = [], side // CELLS // 2
    for number in range(images):
        label = number % classes
        cells = (GREY + patterns[label] + rng.normal(0, NOISE, (CELLS, CELLS, 3))).clip(0, 255)
        pixels = cells.astype(np.uint8).repeat(side // CELLS, 0).repeat(side // CELLS, 1)
        if rng.random() < FRAMED_SHARE:
            pixels[:edge] = pixels[-edge:] = pixels[:, :edge] = pixels[:, -edge:] = 0
        path = f"images/{names[label]}/{number}.png"
        Image.fromarray(pixels).save(folder / path, compress_level=1)
        rows.append(f"{path},{names[label]},{GROUPS[rng.integers(len(GROUPS))]}")
    return rows


def write_instruments(folder: Path, *, classes: int) -> None:
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    from auditor.instruments.vocabulary import built_in_terms

    hf.utils.logging.disable_progress_bar()
    torch.manual_seed(0)
    small = {"hidden_size": 64, "intermediate_size": 16, "num_hidden_layers": 1}
    small["num_attention_heads"] = 2
    vision = small | {"image_size": SIDE, "patch_size": 8}
    empty = ["<pad>", "<unk>", "<image>", "<end>", "a", "photo", "with", "."]
    vocabulary = sorted({word for term in built_in_terms() for word in term.word.split()})

    def parts(words: list[str]) -> tuple[dict, dict]:
        ids = {word: i for i, word in enumerate(dict.fromkeys([*empty, *words]))}
        reader = Tokenizer(models.WordLevel(ids, "<unk>"))
        reader.pre_tokenizer = pre_tokenizers.Whitespace()
        reader.post_processor = processors.TemplateProcessing("$A <end>", None, [("<end>", 3)])
        tokenizer = hf.PreTrainedTokenizerFast(
            tokenizer_object=reader,
            pad_token="<pad>",
            extra_special_tokens={"image_token": "<image>"},
        )
        images = hf.CLIPImageProcessor(size={"shortest_edge": SIDE}, crop_size=SIDE)
        text = {"vocab_size": len(ids), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
        return {"tokenizer": tokenizer, "image_processor": images}, small | text

    said = ["dots", "squares", "tiles", "grid", "mosaic", "checks", "blocks", "speckles"]
    processor, text = parts([*vocabulary, *said, *class_names(classes)])
    hf.CLIPProcessor(**processor).save_pretrained(folder / "clip")
    clip = hf.CLIPModel(hf.CLIPConfig(text_config=text, vision_config=vision, projection_dim=64))
    with torch.no_grad():  # Or what all phrases share would make every word a synonym.
        clip.text_model.embeddings.position_embedding.weight.zero_()
        clip.text_model.embeddings.token_embedding.weight[[0, *range(2, len(empty))]] = 0
    clip.save_pretrained(folder / "clip")

    processor, text = parts(said)
    hf.LlavaProcessor(
        **processor,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image> {{ messages[0].content[1].text }}",
    ).save_pretrained(folder / "llava")
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**vision),
        text_config=hf.LlamaConfig(**text),
        image_token_id=2,
        vision_feature_layer=-1,
    )
    llava = hf.LlavaForConditionalGeneration(config)
    llava.generation_config.suppress_tokens = list(range(len(empty)))
    llava.save_pretrained(folder / "llava")


def write_spec(folder: Path, rows: list[str], *, classes: int, **keys: object) -> Path:
    """Every analysis is on. The policy is the default one, and forbids borders."""
    table = folder / f"{len(rows)}.csv"
    table.write_text("\n".join(["path,label,site", *rows]), encoding="utf-8")
    policy = yaml.safe_load((POLICIES / "default.yaml").read_bytes())
    policy["name"] = "default, and no borders"
    policy["rules"].append(
        {"id": "no-border", "check": "forbidden", "concepts": ["border"], "max_effect": 0.2}
    )
    spec = {
        "version": 1,
        "system": {"name": "Patterns"},
        "model": {
            "kind": "python",
            "name": f"{Path(__file__).resolve()}:network",
            "arguments": {"classes": classes},
            "classes": class_names(classes),
            "preprocessing": {"size": SIDE, "resize": SIDE, "mean": 0, "std": 1},
        },
        "data": {"audit": table.name, "attributes": ["site"]},
        "features": {"site": ["sky"]},
        "instruments": {"captioner": "./llava", "embedder": "./clip", "scorer": "./clip"},
        "naming": {"caption_tokens": 6},
        "robustness": {"changes": ["occlusion"]},
        "policy": policy,
    }
    table.with_suffix(".yaml").write_text(yaml.safe_dump(spec | keys), encoding="utf-8")
    return table.with_suffix(".yaml")
