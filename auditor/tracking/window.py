"""The outputs that a tracker gathers between two steps, in bounded memory."""

import os
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from auditor.arrays import Floats, Ints
from auditor.errors import InputError
from auditor.tracking.t_star import error_totals

Ids = Tensor | Sequence[str | os.PathLike[str]] | Sequence[int]

IGNORED_LABEL = -100  # as in torch's cross-entropy
# Batches wait on their device until one limit is reached, so the device is rarely waited for.
MOST_VALUES, MOST_ROWS, MOST_BATCHES = 2**22, 2**16, 2**10


class Chunk(NamedTuple):
    logits: Floats
    labels: Ints
    ids: list[str]


@dataclass
class Totals:
    n: int = 0
    misclassified: int = 0
    margin_sum: float = 0.0
    not_finite: int = 0
    like_probabilities: int = 0
    chunks: int = 0


class Window:
    def __init__(self, folder: Path) -> None:
        self.totals = Totals()
        self._folder = folder
        self._waiting: list[tuple[Tensor, Tensor, Ids]] = []
        self._rows = 0
        self._width: int | None = None
        self._spilled: IO[bytes] | None = None

    def add(self, logits: Tensor, labels: Any, ids: Ids | None) -> None:
        logits, labels = _as_rows(logits, labels)
        count, width = logits.shape
        if self._width not in (None, width):
            raise InputError(
                f"BiasTracker: this batch has {width} logits for each image, and earlier ones had "
                f"{self._width}. Track one classifier with each tracker."
            )
        if ids is not None and (isinstance(ids, str) or len(ids) != count):
            raise InputError(f"BiasTracker: give one path or index for each of the {count} images.")
        self._width = width
        # Copied, because a loop or a CUDA graph may write the next batch into the same memory.
        kept = ids.clone() if isinstance(ids, Tensor) else [""] * count if ids is None else [*ids]
        self._waiting.append((logits.to(torch.float32, copy=True), labels.clone(), kept))
        self._rows += count
        full = self._rows >= MOST_ROWS or self._rows * width >= MOST_VALUES
        if full or len(self._waiting) >= MOST_BATCHES:
            self.flush()

    def flush(self) -> None:
        """Count the waiting batches, and move them to a file that has no name."""
        if not self._waiting:
            return
        logits, labels, ids = zip(*self._waiting, strict=True)
        self._waiting, self._rows = [], 0
        names = [str(i) for some in ids for i in (some.tolist() if torch.is_tensor(some) else some)]
        chunk = self._counted(
            Chunk(torch.cat(logits).cpu().numpy(), torch.cat(labels).cpu().numpy(), names)
        )
        if self._spilled is None:
            # Not in the system's temporary folder, which is often held in memory.
            self._folder.mkdir(parents=True, exist_ok=True)
            self._spilled = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        pickle.dump(chunk, self._spilled)
        self.totals.chunks += 1

    def chunks(self) -> Iterator[Chunk]:
        if self._spilled is not None:
            self._spilled.seek(0)
            for _ in range(self.totals.chunks):
                yield pickle.load(self._spilled)

    def close(self) -> None:
        if self._spilled is not None:
            self._spilled.close()

    def _counted(self, chunk: Chunk) -> Chunk:
        logits, labels, ids = chunk
        if logits.shape[1] == 1:
            logits = np.hstack([-logits / 2, logits / 2])
        used = labels != IGNORED_LABEL
        if (bad := used & ~np.isin(labels, np.arange(logits.shape[1]))).any():
            raise InputError(
                f"BiasTracker: the label {labels[bad][0]:g} is not one of the model's classes. "
                f"Labels are whole numbers from 0 to {logits.shape[1] - 1}."
            )
        # Minus infinity masks a class, and is harmless unless it masks them all.
        finite = np.isfinite(logits.max(axis=1))
        keep = used & finite
        logits, labels = logits[keep], labels[keep].astype(np.int64)
        misclassified, margin_sum = error_totals(scores=logits.astype(np.float64), labels=labels)
        totals = self.totals
        totals.n += len(labels)
        totals.misclassified += misclassified
        totals.margin_sum += margin_sum
        totals.not_finite += int((used & ~finite).sum())
        positive = logits[logits.min(axis=1) >= 0]
        totals.like_probabilities += int((abs(positive.sum(axis=1) - 1) < 0.01).sum())
        return Chunk(logits, labels, [ids[row] for row in np.flatnonzero(keep)])


def _as_rows(logits: Any, labels: Any) -> tuple[Tensor, Tensor]:
    """Return images by outputs, and one class for each image, without reading any value."""
    if not (torch.is_tensor(logits) and logits.is_floating_point() and logits.ndim <= 2):
        given = f"{logits.dtype} {list(logits.shape)}" if torch.is_tensor(logits) else type(logits)
        raise InputError(
            f"BiasTracker: logits must be a float tensor of images by classes, not {given}."
        )
    logits, labels = logits.detach(), torch.as_tensor(labels).detach()
    if logits.ndim < 2:  # one logit for each image, or one image whose batch was squeezed away
        logits = logits.reshape(1, -1) if labels.numel() == 1 else logits.reshape(-1, 1)
    count, width = logits.shape
    if width > 1 and labels.shape == logits.shape:
        return logits, labels.float().argmax(dim=1).float()
    if labels.numel() != count:
        raise InputError(
            f"BiasTracker: labels of shape {list(labels.shape)} do not fit logits of shape "
            f"{list(logits.shape)}. Give one class, or one row of soft labels, for each image."
        )
    labels = labels.reshape(count).float()
    if width == 1:
        labels = torch.where((labels > 0) & (labels < 1), (labels > 0.5).float(), labels)
    return logits, labels
