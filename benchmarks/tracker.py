"""What BiasTracker adds to a training loop, as a ratio to the same loop without it.

python benchmarks/tracker.py [--images 400] [--side 224] [--epochs 1] [--exact]

A ResNet-18 trains on random pictures. Two runs of one loop differ by more than the tracker costs,
so both figures come from one run: the time inside the tracker's calls, and the time outside them.
It is the tracker's worst case: every epoch is a new t*, so the weights and outputs are saved each
time, and no time goes to loading pictures. A longer epoch spreads that cost more thinly.
"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import torch
from torchvision.models import resnet18

from auditor import BiasTracker


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"images": 400, "side": 224, "epochs": 1, "classes": 6}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--exact", action="store_true", help="also time a pass with fixed weights")
    given = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    spent = defaultdict(lambda: np.zeros(2))

    @contextmanager
    def timed(part):
        started = np.array([time.perf_counter(), time.process_time()])
        yield
        if device == "cuda":
            torch.cuda.synchronize()
        spent[part] += np.array([time.perf_counter(), time.process_time()]) - started

    torch.manual_seed(0)
    model = resnet18(num_classes=given.classes).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    pixels = torch.randn(32, 3, given.side, given.side, device=device)
    pixels = pixels.contiguous(memory_format=torch.channels_last)
    batches = [
        (
            pixels[: len(rows)],
            (rows % given.classes).to(device),
            [f"train/{n}.jpg" for n in rows.tolist()],
        )
        for rows in torch.arange(given.images).tensor_split(-(-given.images // 32))
    ]
    with tempfile.TemporaryDirectory(dir=".", prefix=".tracker-") as folder:
        for epoch in range(given.epochs):
            with timed("step"):
                tracker = BiasTracker(model, f"{folder}/{epoch}")  # Its first step always saves.
            for images, labels, paths in batches:
                with timed("loop"):
                    optimizer.zero_grad()
                    logits = model(images)
                    torch.nn.functional.cross_entropy(logits, labels).backward()
                    optimizer.step()
                with timed("update"):
                    tracker.update(logits, labels, paths)
            with timed("step"):
                tracker.step()
            assert tracker.weights.is_file()
            if given.exact:
                with timed("exact"):
                    BiasTracker(model, f"{folder}/exact-{epoch}").step(batches=batches)

    print(f"{given.epochs} epochs of {given.images} images at {given.side} px, on {device}")
    rows = {
        "The loop alone": spent["loop"],
        "update": spent["update"],
        "step, saving weights and outputs": spent["step"],
        "With the tracker (target: under 1.03)": spent["loop"] + spent["update"] + spent["step"],
    }
    if given.exact:
        rows["With step(batches=...) in its place"] = spent["loop"] + spent["exact"]
    print(f"{'':40}{'wall s':>10}{'ratio':>9}{'CPU s':>10}{'ratio':>9}")
    for name, times in rows.items():
        pairs = zip(times, times / spent["loop"], strict=True)
        print(f"{name:40}" + "".join(f"{seconds:10.3f}{ratio:9.4f}" for seconds, ratio in pairs))


if __name__ == "__main__":
    main()
