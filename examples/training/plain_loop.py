"""Fine-tune a timm network in a plain PyTorch loop, and keep its weights at t*.

python examples/training/plain_loop.py TRAIN_FOLDER AUDIT_FOLDER --out out/training
"""

import timm
import torch
from common import ImagesWithPaths, read_arguments, write_spec
from timm.data import create_transform, resolve_model_data_config
from torch.utils.data import DataLoader

from auditor import BiasTracker


def main() -> None:
    arguments = read_arguments(__doc__, model="resnet18.a1_in1k")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    data = ImagesWithPaths(arguments.train.resolve())
    model = timm.create_model(arguments.model, pretrained=True, num_classes=len(data.classes))
    data.transform = create_transform(**resolve_model_data_config(model))
    optimizer = torch.optim.Adam(model.to(device).parameters(), lr=1e-4)

    tracker = BiasTracker(model, arguments.out / "t-star")
    for _ in range(arguments.epochs):
        for images, labels, paths in DataLoader(data, batch_size=32, shuffle=True):
            logits = model(images.to(device))
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(logits, labels.to(device)).backward()
            optimizer.step()
            tracker.update(logits, labels, paths)
        step = tracker.step()
        print(f"Epoch {step.step}: {step.misclassified} misclassified. t* is {tracker.t_star}.")

    write_spec(arguments, "timm", data.classes)


if __name__ == "__main__":
    main()
