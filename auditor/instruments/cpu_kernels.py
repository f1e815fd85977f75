"""Swaps a network's slow parts for the same arithmetic in faster kernels, on x86 processors."""

import functools
import platform
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface

# Other families may read a layer's weights, or attend in ways that `attend` does not know.
_FAMILIES = {"bert", "clip", "idefics3", "siglip", "smolvlm"}
_ATTENTION = "auditor_cpu"
_SCORES_AT_ONCE = 2**20
_USUAL_ROWS = 1024


def speed_up(model: Any) -> bool:
    """Change a transformers model in place, for inference only. Return whether it was changed."""
    known = model.config.model_type in _FAMILIES
    if not (known and model.device.type == "cpu" and has_kernels(model.dtype)):
        return False
    has_amx = getattr(torch.cpu, "_is_amx_tile_supported", lambda: False)()
    if model.dtype == torch.bfloat16 and not has_amx:
        AttentionInterface.register(_ATTENTION, attend)
        AttentionMaskInterface.register(_ATTENTION, AttentionMaskInterface()["sdpa"])
        model.set_attn_implementation(_ATTENTION)
    _pack(model)
    return True


@functools.cache
def has_kernels(dtype: torch.dtype) -> bool:
    """torch's compiler calls these kernels, but they are not public, so try them first."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        return False
    weight = torch.linspace(-1, 1, 64, dtype=dtype).view(8, 8)
    try:
        found = PackedLinear(weight, weight[0], gelu=True)(weight)
    except (AttributeError, RuntimeError, TypeError):
        return False
    wanted = nn.functional.gelu(weight @ weight.T + weight[0], approximate="tanh")
    return torch.allclose(found, wanted, rtol=0.05, atol=0.05)


class PackedLinear(nn.Module):
    """A linear layer in oneDNN, whose weights are laid out for it once and not at every call."""

    def __init__(self, weight: Tensor, bias: Tensor | None, *, gelu: bool = False) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _USUAL_ROWS)
        self._bias = None if bias is None else bias.detach().clone()
        self._activation = ("gelu", "tanh") if gelu else ("none", "")

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.numel() == inputs.shape[-1]:
            # A lone row is summed in another order, and its result would depend on the batch.
            return self.forward(torch.stack([inputs, inputs]))[0]
        name, variant = self._activation
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs.contiguous(), self.weight, self._bias, name, [], variant
        )
        return outputs


class PackedPatches(nn.Module):
    """A convolution whose stride is its size, which is a linear layer over each patch."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight = convolution.weight  # Its owner reads the type from it.
        self._linear = PackedLinear(self.weight.flatten(1), convolution.bias)

    def forward(self, pixels: Tensor) -> Tensor:
        height, width = self.weight.shape[2:]
        patches = pixels.unfold(2, height, height).unfold(3, width, width)
        features: Tensor = self._linear(patches.permute(0, 2, 3, 1, 4, 5).flatten(3))
        return features.permute(0, 3, 1, 2)


def attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attention as plain products, a few heads at a time.

    Without AMX, torch's fused attention is no faster in bfloat16 than in float32.
    """
    if attention_mask is not None:
        fused = AttentionInterface()["sdpa"]
        return fused(module, query, key, value, attention_mask, scaling=scaling, **options)[0], None
    batch, heads, length, width = query.shape
    shared, known = heads // key.shape[1], key.shape[2]
    is_causal = module.is_causal if options.get("is_causal") is None else options["is_causal"]
    ahead = None
    if is_causal and length > 1:
        ahead = query.new_full((length, known), -torch.inf).triu(1).repeat(shared, 1)
    # Heads that share their keys are stacked as rows, so that no key is copied for each.
    query = (query * scaling).reshape(-1, shared * length, width).contiguous()
    key, value = key.flatten(0, 1).contiguous(), value.flatten(0, 1).contiguous()
    mixed = torch.empty_like(query)
    step = max(1, _SCORES_AT_ONCE // (shared * length * known))
    for start in range(0, len(query), step):
        part = slice(start, start + step)
        scores = torch.bmm(query[part], key[part].mT)
        if ahead is not None:
            scores += ahead
        torch.bmm(scores.softmax(dim=-1), value[part], out=mixed[part])
    return mixed.view(batch, heads, length, width).transpose(1, 2).contiguous(), None


def _pack(parent: Any) -> None:
    for name, child in list(parent.named_children()):
        if type(child) is nn.Linear:
            gelu = name == "fc1" and _give_up_gelu(parent)
            setattr(parent, name, PackedLinear(child.weight, child.bias, gelu=gelu))
        elif name == "patch_embedding":
            setattr(parent, name, PackedPatches(child))
        else:
            _pack(child)


@torch.no_grad()
def _give_up_gelu(block: Any) -> bool:
    """Take the activation out of a block, if a trial shows that its first layer can do that job."""
    own, first = getattr(block, "activation_fn", None), block.fc1
    trial = torch.linspace(-3, 3, first.in_features, dtype=first.weight.dtype)[None]
    if own is None or not torch.equal(own(trial), nn.functional.gelu(trial, approximate="tanh")):
        return False
    wanted = block(trial)
    block.activation_fn, block.fc1 = nn.Identity(), nn.Sequential(first, own)
    same = torch.equal(block(trial), wanted)
    block.activation_fn, block.fc1 = block.activation_fn if same else own, first
    return same
