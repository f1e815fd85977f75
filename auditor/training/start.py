"""The audited network as it was before its training."""

from auditor.errors import InputError
from auditor.models.checkpoints.weights import State, read_checkpoint, unwrap
from auditor.models.interface import AuditedModel
from auditor.models.loading import load_model
from auditor.models.torch_model import TorchModel
from auditor.spec.schema import Spec
from auditor.spec.text import bare_list

_PUBLISHED_KINDS = ("timm", "torchvision", "transformers")


def starting_weights(spec: Spec, model: AuditedModel) -> State:
    """Return the weights that training began from, less a head of another shape.

    Raise InputError if the spec does not say enough to train the network again.
    """
    where = spec.where("naming", "retrained_nulls")
    if not isinstance(model, TorchModel):
        raise InputError(f"{where}: this kind of model cannot be trained. Remove this key.")
    if spec.training is None:
        raise InputError(
            f"{where}: say how the model was trained, such as "
            "`training: {epochs: 10, batch_size: 256, learning_rate: 0.001}`."
        )
    if not (spec.data.train or (spec.data.split and spec.data.split.train)):
        raise InputError(f"{where}: give the training images as `data.train`.")
    own = model.module.state_dict()
    file = spec.training.start
    state = read_checkpoint(_without(spec, "weights_key"), file)[0] if file else _published(spec)
    fitting = {k: v for k, v in unwrap(state, own).items() if k in own and v.shape == own[k].shape}
    heads = tuple(f"{name}." for name, part in model.module.named_modules() if part in model.heads)
    missing = [
        key
        for key in own
        if key not in fitting and not key.startswith(heads) and "num_batches_tracked" not in key
    ]
    if missing:
        raise InputError(
            f"{spec.where('training', 'start')}: {spec.training.start or 'the published model'} "
            f"lacks {bare_list(missing)}. Name the weights that this network's training began from."
        )
    return fitting


def untrained(model: TorchModel, start: State) -> TorchModel:
    """A copy with the starting weights. Where they have no head, it gets a random one."""
    twin = model.copy()
    for head in twin.heads:
        head.reset_parameters()  # type: ignore[operator]
    twin.module.load_state_dict(start, strict=False)
    return twin


def _published(spec: Spec) -> State:
    fix = f"{spec.where('training', 'start')}: name the weights that training began from."
    if spec.model.kind not in _PUBLISHED_KINDS or not spec.model.name:
        raise InputError(fix)
    own = ("weights", "checkpoints", "t_star_rule", "weights_key", "classes", "decision", "outputs")
    try:
        published = load_model(_without(spec, *own))
    except InputError as error:
        raise InputError(f"{fix} The published ones do not load as a classifier.") from error
    assert isinstance(published, TorchModel)
    return dict(published.module.state_dict())


def _without(spec: Spec, *keys: str) -> Spec:
    section = spec.model.model_copy(update=dict.fromkeys(keys))
    return spec.model_copy(update={"model": section})
