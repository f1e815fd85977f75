"""Chooses t* in a plain folder of checkpoints, and says in the report that one was audited."""

from auditor.data.dataset import AuditData
from auditor.errors import InputError
from auditor.instruments.images import files_of
from auditor.models.checkpoints.folder import is_untracked_folder, list_checkpoints
from auditor.models.interface import AuditedModel
from auditor.models.loading import load_checkpoint
from auditor.record.checkpoints import Checkpoint, MarginStep
from auditor.record.phrases import counted
from auditor.record.subject import ModelInfo
from auditor.runtime.cache import Cache
from auditor.spec.schema import Spec
from auditor.spec.text import curly, listed
from auditor.tasks.classifying import model_pass, run_model
from auditor.tracking.t_star import FEWEST_MISCLASSIFIED, choose_t_star, error_totals


def model_at_t_star(
    spec: Spec, data: AuditData, classes: list[str], cache: Cache, device: str
) -> AuditedModel:
    """Run each checkpoint on the training images, one in memory at a time."""
    assert data.train is not None
    where, names = spec.where("model", "checkpoints"), list_checkpoints(spec).names
    files, steps = files_of(data.train), []
    for number, name in enumerate(names, start=1):
        model = load_checkpoint(spec, name)
        if model.info.classes != classes:
            raise InputError(
                f"{where}: {name} has the classes {listed(model.info.classes)}, and {names[-1]} "
                f"has {listed(classes)}. Keep one training run in the folder."
            )
        model.move_to(device)
        description = f"Finding t*: checkpoint {number} of {len(names)}"
        seen = run_model(model_pass(model, description), files, cache)
        wrong, total = error_totals(scores=seen.log_probabilities, labels=data.train.labels)
        steps.append(
            MarginStep(
                step=number,
                n=len(files),
                misclassified=wrong,
                margin=min(total / wrong, 1) if wrong else None,
                fixed_weights=True,
                name=name,
            )
        )
        del model, seen
    history = choose_t_star(steps, spec.model.t_star_rule or "guarded")
    if history.t_star is None:
        raise InputError(
            f"{where}: no checkpoint misclassifies a training image, so there is no t*. Add "
            "earlier checkpoints, or name one as `model.weights`."
        )
    name = names[history.t_star - 1]
    model = load_checkpoint(spec, name)
    chosen = Checkpoint(name=name, source="folder", history=history)
    model.info = model.info.model_copy(update={"checkpoint": chosen})
    return model


def checkpoint_warnings(spec: Spec, info: ModelInfo) -> list[str]:
    if info.checkpoint is None:
        return []
    history, step = info.checkpoint.history, info.checkpoint.history.chosen
    assert step is not None
    place = f"step {step.step} of {history.steps[-1].step}"
    if info.kind == "predictions":
        warnings = [
            "The figures do not show how the finished model does on new images. They come from a "
            f"model's outputs during training, at {place}, for the images that it was given then."
        ]
    else:
        warnings = [
            "The verdict applies only to a training checkpoint, a copy of the model saved during "
            f"training: {curly(info.checkpoint.name)} ({place}). It was chosen for its confident "
            "mistakes."
        ]
    if step.misclassified < FEWEST_MISCLASSIFIED:
        warnings.append(
            "The choice of this training step may reflect wrong labels or chance more than a "
            "bias, because it is based on only "
            f"{counted(step.misclassified, 'misclassified image')}."
        )
    if is_untracked_folder(spec) and (unnumbered := list_checkpoints(spec).unnumbered):
        warnings.append(
            "When it chose a training step, the audit did not try the checkpoints with no step "
            f"in their name: {listed(unnumbered, each=curly)}."
        )
    return warnings
