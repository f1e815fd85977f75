"""Fine-tune a transformers model with its Trainer, and keep its weights at t*.

pip install accelerate
python examples/training/with_transformers.py TRAIN_FOLDER AUDIT_FOLDER --out out/training
"""

import torch
import transformers
from common import read_arguments, write_spec
from torchvision.datasets import ImageFolder

from auditor import BiasTracker


class StepEachEpoch(transformers.TrainerCallback):
    def __init__(self, tracker: BiasTracker) -> None:
        self.tracker = tracker

    def on_epoch_end(self, args, state, control, **kwargs):
        self.tracker.step(state.global_step)


class TrackedTrainer(transformers.Trainer):
    def __init__(self, *, tracker: BiasTracker, **options) -> None:
        super().__init__(**options)
        self.tracker = tracker
        self.add_callback(StepEachEpoch(tracker))

    def compute_loss(self, model, inputs, return_outputs=False, **options):
        labels = inputs["labels"]
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **options)
        if model.training:  # Evaluation comes through here too.
            self.tracker.update(outputs["logits"], labels)
        return (loss, outputs) if return_outputs else loss


def main() -> None:
    arguments = read_arguments(__doc__, model="microsoft/resnet-18")
    settings = transformers.TrainingArguments(
        output_dir=str(arguments.out / "trainer"),
        num_train_epochs=arguments.epochs,
        per_device_train_batch_size=32,
        save_strategy="epoch",
    )
    data = ImageFolder(arguments.train)
    processor = transformers.AutoImageProcessor.from_pretrained(arguments.model)
    model = transformers.AutoModelForImageClassification.from_pretrained(
        arguments.model, id2label=dict(enumerate(data.classes)), ignore_mismatched_sizes=True
    )

    def collate(samples):
        images, labels = zip(*samples, strict=True)
        return {**processor(list(images), return_tensors="pt"), "labels": torch.tensor(labels)}

    trainer = TrackedTrainer(
        tracker=BiasTracker(model, arguments.out / "t-star"),
        model=model,
        args=settings,
        train_dataset=data,
        data_collator=collate,
        processing_class=processor,
    )
    trainer.train()
    if trainer.is_world_process_zero():
        write_spec(arguments, "transformers", data.classes)


if __name__ == "__main__":
    main()
