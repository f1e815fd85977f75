"""The faster kernels against torch's and transformers' own."""

import copy
from types import SimpleNamespace

import pytest
import torch
import transformers as hf

from auditor.instruments import cpu_kernels
from auditor.instruments.captioner import see_one_at_a_time
from auditor.instruments.cpu_kernels import attend, has_kernels, speed_up

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
VISION = SMALL | {"image_size": 32, "patch_size": 8}
TEXT = SMALL | {"vocab_size": 20, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 19}
TOKENS = torch.tensor([[1, 3, 3, 3, 3, 7, 19], [1, 3, 3, 3, 3, 9, 19]])


@pytest.mark.parametrize(
    ("length", "known", "key_heads", "is_causal", "masked"),
    [
        pytest.param(9, 9, 6, False, False, id="encoder"),
        pytest.param(9, 9, 2, True, False, id="prompt"),
        pytest.param(1, 9, 2, True, False, id="next token"),
        pytest.param(9, 9, 6, False, True, id="padded"),
    ],
)
def test_attention_is_torchs(monkeypatch, length, known, key_heads, is_causal, masked):
    monkeypatch.setattr(cpu_kernels, "_SCORES_AT_ONCE", 500)
    torch.manual_seed(0)
    query, (key, value) = torch.randn(3, 6, length, 8), torch.randn(2, 3, key_heads, known, 8)
    mask = (torch.arange(known) < 5).expand(3, 1, length, known) if masked else None
    wanted = torch.nn.functional.scaled_dot_product_attention(
        query, key, value, mask, is_causal=is_causal and length > 1, scale=0.3, enable_gqa=True
    )
    found, _ = attend(SimpleNamespace(is_causal=is_causal), query, key, value, mask, scaling=0.3)
    torch.testing.assert_close(found, wanted.transpose(1, 2))


def scorer(kind, config):
    model = kind(config(text_config=TEXT, vision_config=VISION))

    def run(model, pixels):
        outputs = model(input_ids=TOKENS, pixel_values=pixels)
        return torch.cat([outputs.image_embeds, outputs.text_embeds])

    return model, run


def captioner(kind, config):
    text = TEXT | {"model_type": "llama", "num_key_value_heads": 2}
    model = kind(config(text_config=text, vision_config=VISION, image_token_id=3, pad_token_id=0))
    return model, lambda model, pixels: model(input_ids=TOKENS, pixel_values=pixels[:, None]).logits


FAMILIES = {
    "clip": lambda: scorer(hf.CLIPModel, hf.CLIPConfig),
    "siglip": lambda: scorer(hf.SiglipModel, hf.SiglipConfig),
    "idefics3": lambda: captioner(hf.Idefics3ForConditionalGeneration, hf.Idefics3Config),
    "smolvlm": lambda: captioner(hf.SmolVLMForConditionalGeneration, hf.SmolVLMConfig),
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.03)])
@pytest.mark.parametrize("family", FAMILIES)
@torch.no_grad()
def test_a_faster_model_differs_by_rounding_alone(family, dtype, tolerance):
    if not has_kernels(dtype):
        pytest.skip(f"this processor has no oneDNN kernels for {dtype}")
    torch.manual_seed(0)
    model, run = FAMILIES[family]()
    for weights in model.parameters():  # Biases start at zero, and attention nearly even.
        weights += 0.1 * torch.randn_like(weights)
    faster, pixels = copy.deepcopy(model.eval()).to(dtype), torch.randn(2, 3, 32, 32)
    assert speed_up(faster)
    assert not any(type(layer) is torch.nn.Linear for layer in faster.modules())
    wanted, found = run(model, pixels), run(faster, pixels.to(dtype))
    assert (found - wanted).norm() < tolerance * wanted.norm()


def test_other_families_and_devices_are_left_alone():
    elsewhere = FAMILIES["siglip"]()[0].to("meta")
    for model in (hf.LlamaModel(hf.LlamaConfig(**TEXT)), elsewhere):
        layers = list(model.modules())
        assert not speed_up(model)
        assert list(model.modules()) == layers


@pytest.mark.parametrize("kernel", [None, lambda inputs, *_: inputs], ids=["gone", "wrong"])
def test_a_torch_whose_kernels_have_changed_keeps_its_own_layers(monkeypatch, kernel):
    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", kernel, raising=False)
    monkeypatch.setattr(cpu_kernels, "has_kernels", has_kernels.__wrapped__)
    assert not speed_up(FAMILIES["siglip"]()[0])


@pytest.mark.skipif(not has_kernels(torch.float32), reason="this processor has no oneDNN kernels")
@pytest.mark.parametrize("changed", [False, True])
@torch.no_grad()
def test_a_block_gives_up_its_activation_only_if_it_works_as_known(changed):
    model, _ = FAMILIES["siglip"]()
    block, rows = model.vision_model.encoder.layers[0].mlp, torch.randn(2, 32)
    if changed:
        block.forward = lambda x: block.fc2(block.activation_fn(2 * block.fc1(x)))
    wanted = block(rows)
    speed_up(model.eval())
    assert isinstance(block.activation_fn, torch.nn.Identity) != changed
    torch.testing.assert_close(block(rows), wanted)


@pytest.mark.parametrize("family", ["idefics3", "smolvlm"])
@pytest.mark.parametrize("change", [None, "other arguments", "other results"])
def test_pictures_are_seen_one_at_a_time_only_if_that_changes_nothing(monkeypatch, family, change):
    model = FAMILIES[family]()[0].eval()
    tower = model.model.vision_model
    own = type(tower).forward
    changed = {
        None: own,
        "other arguments": lambda self, **given: own(self, **given),
        "other results": lambda self, pixel_values, patch_attention_mask, **rest: own(
            self, pixel_values.flip(0), patch_attention_mask, **rest
        ),
    }
    monkeypatch.setattr(type(tower), "forward", changed[change])
    assert see_one_at_a_time(model) == ("forward" in vars(tower)) == (change is None)
