"""CLIP, SigLIP 2 and LLaVA as a user would name them: the real classes, with tiny weights."""

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from auditor.demo.pictures import photo
from auditor.errors import InputError
from auditor.instruments.captioner import CaptionNetwork
from auditor.instruments.embedder import TextNetwork
from auditor.instruments.scorer_network import ScorerNetwork
from auditor.instruments.source import Source

WORDS = ["<pad>", "<unk>", "<image>", "a", "cat", "cup", "describe", "<end>"]
SMALL = {
    "hidden_size": 16,
    "intermediate_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = SMALL | {"image_size": 32, "patch_size": 8}
TEXT = SMALL | {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 7}


def parts():
    torch.manual_seed(0)
    words = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=words, pad_token="<pad>", extra_special_tokens={"image_token": "<image>"}
    )
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    return {"tokenizer": tokenizer, "image_processor": images}


def source(role, folder):
    return Source.find(role=role, name=str(folder), dtype="float32", where="audit.yaml")


def prepared(network):
    return [network.prepare(photo(name)) for name in ("chelsea", "coffee")]


def test_clip_scores_maps_and_embeds(tmp_path):
    folder = tmp_path / "clip"
    hf.CLIPProcessor(**parts()).save_pretrained(folder)
    config = hf.CLIPConfig(text_config=TEXT, vision_config=VISION, projection_dim=8)
    hf.CLIPModel(config).save_pretrained(folder)
    scorer = ScorerNetwork(source("scorer", folder))
    images, texts = scorer.images(prepared(scorer)), scorer.texts(["cat <end>", "a cup <end>"])
    assert np.linalg.norm(np.vstack([images, texts]), axis=1) == pytest.approx(1)
    assert not np.allclose(*images)
    assert not np.allclose(*texts)
    assert [grid.shape for grid in scorer.patches(prepared(scorer))] == [(4, 4, 8)] * 2
    embedded = TextNetwork(source("embedder", folder)).texts(["cat <end>"])
    assert embedded[0] == pytest.approx(texts[0], abs=1e-5)


def test_llava_captions_without_echoing_the_prompt(tmp_path):
    folder = tmp_path / "llava"
    hf.LlavaProcessor(
        **parts(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template="<image> {{ messages[0].content[1].text }}",
    ).save_pretrained(folder)
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(**VISION),
        text_config=hf.LlamaConfig(**TEXT),
        image_token_id=2,
        vision_feature_layer=-1,
    )
    model = hf.LlavaForConditionalGeneration(config)
    model.generation_config.suppress_tokens = [0, 1, 2, 6, 7]
    model.save_pretrained(folder)
    captioner = CaptionNetwork(source("captioner", folder), prompt="describe", tokens=5)
    captions = captioner.run(prepared(captioner))
    assert len(captions) == 2
    for caption in captions:
        assert len(caption.split()) == 5
        assert set(caption.split()) <= {"a", "cat", "cup"}


def test_a_text_model_is_refused_as_the_captioner_before_any_work(tmp_path):
    hf.LlamaConfig(**TEXT).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"audit\.yaml.*does not read images.*LLaVA"):
        source("captioner", tmp_path)


def test_a_folder_without_weights_is_refused_as_the_scorer(tmp_path):
    hf.LlavaConfig(vision_config=hf.CLIPVisionConfig(**VISION)).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"audit\.yaml.*does not load as the scorer.*SigLIP"):
        ScorerNetwork(source("scorer", tmp_path)).texts(["cat"])


def naflex(folder):
    images = hf.Siglip2ImageProcessor(patch_size=8, max_num_patches=16)
    processor = hf.Siglip2Processor(image_processor=images, tokenizer=parts()["tokenizer"])
    vision = SMALL | {"patch_size": 8, "num_patches": 16}
    model = hf.Siglip2Model(hf.Siglip2Config(text_config=TEXT, vision_config=vision)).eval()
    for part in (processor, model):
        part.save_pretrained(folder)
    return images, model


@torch.no_grad()
def test_naflex_agrees_with_transformers_and_reads_capitals_as_lower_case(tmp_path):
    images, model = naflex(tmp_path)
    scorer = ScorerNetwork(source("scorer", tmp_path))
    wanted = model.get_image_features(**images(prepared(scorer), return_tensors="pt")).pooler_output
    wanted = torch.nn.functional.normalize(wanted)
    np.testing.assert_allclose(scorer.images(prepared(scorer)), wanted, atol=1e-5)
    assert [grid.shape for grid in scorer.patches(prepared(scorer))] == [(4, 4, 16)] * 2
    capital, lower, other = scorer.texts(["a Cat", "a cat", "a cup"])
    assert capital == pytest.approx(lower, abs=1e-6)
    assert not np.allclose(lower, other)


def test_an_instrument_that_lacks_weights_is_not_filled_at_random(tmp_path):
    naflex(tmp_path)
    state = load_file(tmp_path / "model.safetensors")
    kept = {key: tensor for key, tensor in state.items() if not key.startswith("text_model.head")}
    save_file(kept, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lack 2 weights, such as text_model\.head\.bias"):
        ScorerNetwork(source("scorer", tmp_path)).texts(["cat"])
