"""The real networks' vectors for the tests' own pictures and words, stored to save minutes.

They are the scorer's, and the features of the ResNet under each audited head. What the file lacks
is computed live, so new words or pictures only make the tests slower. `make recording` writes it
afresh. `instruments/test_networks.py` checks it against the live networks.
"""

import hashlib
from pathlib import Path

import numpy as np
import torch
from timm.models.resnet import ResNet

from auditor.instruments.embedder import TextNetwork
from auditor.instruments.scorer_network import ScorerNetwork

FILE = Path(__file__).with_name("recording.npz")
STORED = ("texts", "images", "features")
_PATCH_AXES = 32
"""Of 768. A picture's patches are too many to store whole, so only their main axes are kept."""


def picture_key(pixels):
    return hashlib.sha256(pixels.tobytes()).hexdigest()[:16]


def features_key(network, pixels):
    """It covers the first and the last weights, and not how the input's last bit was rounded."""
    parts = network.conv1.weight, network.layer4[-1].conv2.weight[0], pixels.half()
    return picture_key(np.concatenate([part.detach().numpy().ravel() for part in parts]))


def read():
    """Return the vectors of each kind by key."""
    with np.load(FILE) as file:
        rows = {kind: _unit(file[kind]) for kind in STORED}
        rows["features"] *= file["features_lengths"][:, None]
        rows["patches"] = file["patches"] @ file["patch_axes"] + file["mean_patch"]
        rows["patches"] = rows["patches"].astype(np.float16)
        return {
            kind: dict(zip(file[f"{kind}_keys"].tolist(), vectors, strict=True))
            for kind, vectors in rows.items()
        }


def _unit(rows):
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


class Replay:
    """Answers for the default networks, and runs each on an input at most once in a process."""

    def __init__(self, stored):
        self._known = {kind: dict(vectors) for kind, vectors in stored.items()}
        self._networks = {}

    def install(self, monkeypatch):
        for owner, method, kind, key in (
            (ScorerNetwork, "texts", "texts", str),
            (ScorerNetwork, "images", "images", picture_key),
            (ScorerNetwork, "patches", "patches", picture_key),
            (TextNetwork, "texts", "sentences", str),
        ):
            monkeypatch.setattr(owner, method, self._answer(getattr(owner, method), kind, key))
        monkeypatch.setattr(ResNet, "forward_features", self._features(ResNet.forward_features))

    def _features(self, compute):
        """They come pooled, so gradients and anything that watches a layer get the live network."""
        known = self._known.setdefault("features", {})

        def answer(network, pixels):
            layers = (layer for layer in network.modules() if layer is not network.fc)
            if torch.is_grad_enabled() or any(layer._forward_hooks for layer in layers):
                return compute(network, pixels)
            keys = [features_key(network, one) for one in pixels]
            if lacking := {key: n for n, key in enumerate(keys) if key not in known}:
                live = compute(network, pixels[list(lacking.values())])
                known.update(zip(lacking, live.mean(dim=(2, 3)).numpy(), strict=True))
            return torch.from_numpy(np.stack([known[key] for key in keys]))[..., None, None]

        return answer

    def _answer(self, compute, kind, key_of):
        known = self._known.setdefault(kind, {})

        def answer(network, inputs):
            keys = list(map(key_of, inputs))
            pairs = zip(keys, inputs, strict=True)
            if lacking := {key: given for key, given in pairs if key not in known}:
                loaded = self._networks.setdefault(type(network), network)
                known.update(zip(lacking, compute(loaded, list(lacking.values())), strict=True))
            return np.stack([known[key] for key in keys])

        return answer

    def write(self):
        """One byte a number, which moves a vector about as far as bfloat16 does."""
        arrays = {}
        for kind in STORED:
            keys = sorted(self._known[kind])
            rows = np.stack([self._known[kind][key] for key in keys])
            if kind == "features":
                arrays["features_lengths"] = np.linalg.norm(rows, axis=1)
            rows = np.rint(127 * rows / abs(rows).max(axis=1, keepdims=True))
            arrays |= {f"{kind}_keys": np.array(keys), kind: rows.astype(np.int8)}
        np.savez_compressed(FILE, **arrays, **_along_main_axes(self._known["patches"]))


def _along_main_axes(patches):
    keys = sorted(patches)
    grids = np.stack([patches[key] for key in keys]).astype(np.float32)
    grids -= (mean := grids.mean(axis=(0, 1, 2)))
    rows = grids.reshape(-1, len(mean))
    axes = np.linalg.eigh(rows.T @ rows)[1].T[-_PATCH_AXES:]
    step = abs(along := grids @ axes.T).max() / 127
    return {
        "patches_keys": np.array(keys),
        "patches": np.rint(along / step).astype(np.int8),
        "patch_axes": step * axes,
        "mean_patch": mean,
    }
