"""Fetches published models ahead of a run."""

from pathlib import Path

from huggingface_hub import constants

from auditor.models.loading import load_for_trial
from auditor.runtime.hub import model_folder
from auditor.spec.schema import Spec
from auditor.spec.settings import Instruments
from auditor.training.head import Backbone


def download(spec: Spec | None) -> Path:
    """Return the folder that now holds them."""
    for role, name in spec.instruments if spec else Instruments():
        if not Path(name).is_dir():
            model_folder(name, where=spec.where("instruments", role) if spec else f"The {role}")
    if spec:
        load_for_trial(spec)
    else:
        Backbone()
    return Path(constants.HF_HUB_CACHE)
