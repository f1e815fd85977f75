"""Fine-tune a timm network with Lightning, and keep its weights at t*.

pip install lightning
python examples/training/with_lightning.py TRAIN_FOLDER AUDIT_FOLDER --out out/training
"""

from pathlib import Path

import lightning
import timm
import torch
from common import ImagesWithPaths, read_arguments, write_spec
from timm.data import create_transform, resolve_model_data_config
from torch.utils.data import DataLoader

from auditor import BiasTracker


class Classifier(lightning.LightningModule):
    def __init__(self, network: torch.nn.Module, folder: Path) -> None:
        super().__init__()
        self.network, self.folder = network, folder

    def on_train_start(self) -> None:
        # Made here, where each process of a distributed run gets its own.
        resumed = self.trainer.ckpt_path is not None
        self.tracker = BiasTracker(self.network, self.folder, resume=resumed)

    def training_step(self, batch):
        images, labels, paths = batch
        logits = self.network(images)
        self.tracker.update(logits, labels, paths)
        return torch.nn.functional.cross_entropy(logits, labels)

    def on_train_epoch_end(self) -> None:
        self.tracker.step(self.current_epoch + 1)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-4)


def main() -> None:
    arguments = read_arguments(__doc__, model="resnet18.a1_in1k")
    data = ImagesWithPaths(arguments.train.resolve())
    network = timm.create_model(arguments.model, pretrained=True, num_classes=len(data.classes))
    data.transform = create_transform(**resolve_model_data_config(network))

    trainer = lightning.Trainer(max_epochs=arguments.epochs, default_root_dir=arguments.out)
    classifier = Classifier(network, arguments.out / "t-star")
    trainer.fit(classifier, DataLoader(data, batch_size=32, shuffle=True))
    if trainer.is_global_zero:
        write_spec(arguments, "timm", data.classes)


if __name__ == "__main__":
    main()
