"""The settings of full fine-tuning. They are fixed beforehand, and no audit image moves them."""

from auditor.errors import InputError
from auditor.record.bundle import Bundle
from auditor.record.tasks import problems_of
from auditor.spec.schema import Spec
from auditor.spec.settings import TrainingRecipe

EPOCHS = 5
BATCH_SIZE = 32
LEARNING_RATE = 1e-4


def require_retrainable(bundle: Bundle) -> None:
    if any(own.measurements.is_one_sided for own in problems_of(bundle.record)):
        raise InputError(
            "`auditor mitigate` does not apply to a detector: it reweighs whole images by their "
            "class. Add training images like those of the findings, retrain with your own code, "
            "and audit the new model."
        )


def fine_tuning_recipe(
    spec: Spec,
    *,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
) -> TrainingRecipe:
    """Only the spec's author knows which changes to a picture keep its label."""
    stated = spec.training and "augment" in spec.training.model_fields_set
    return TrainingRecipe(
        epochs=epochs or EPOCHS,
        batch_size=batch_size or BATCH_SIZE,
        learning_rate=learning_rate or LEARNING_RATE,
        augment=spec.training.augment if spec.training and stated else ["crop", "flip"],
    )
