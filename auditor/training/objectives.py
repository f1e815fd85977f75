"""What training minimises: the mean loss, or the worst group's (Sagawa et al. 2020)."""

import numpy as np
import torch
from torch import Tensor, nn

from auditor.arrays import Bools, Ints

GROUP_STEP_SIZE = 0.01


class MeanLoss(nn.Module):
    def __init__(self, labels: Ints) -> None:
        super().__init__()
        self.labels = labels

    def draw(self, rng: np.random.Generator) -> Ints:
        """The rows of one epoch, in order."""
        return rng.permutation(len(self.labels))

    def forward(self, logits: Tensor, rows: Ints) -> Tensor:
        return self.losses(logits, rows).mean()

    def losses(self, logits: Tensor, rows: Ints) -> Tensor:
        labels = torch.as_tensor(self.labels[rows], device=logits.device).long()
        return nn.functional.cross_entropy(logits.float(), labels, reduction="none")


class GroupDRO(MeanLoss):
    """`members` is images by groups. Groups may overlap, and none may be empty."""

    log_weights: Tensor

    def __init__(self, labels: Ints, members: Bools, *, step_size: float = GROUP_STEP_SIZE) -> None:
        super().__init__(labels)
        self._members, self._step_size = members, step_size
        self.register_buffer("log_weights", torch.zeros(members.shape[1]))

    def draw(self, rng: np.random.Generator) -> Ints:
        """Every group is drawn equally often. An epoch is as long as a plain one."""
        chances = self._members @ (1 / self._members.sum(axis=0))
        return rng.choice(len(chances), size=len(chances), p=chances / chances.sum())

    def forward(self, logits: Tensor, rows: Ints) -> Tensor:
        members = torch.as_tensor(self._members[rows], dtype=torch.float32, device=logits.device)
        by_group = self.losses(logits, rows) @ members / members.sum(dim=0).clamp(min=1)
        self.log_weights = self.log_weights.to(logits.device) + self._step_size * by_group.detach()
        return by_group @ self.log_weights.softmax(dim=0)
