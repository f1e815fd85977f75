"""A rule's next step: who does what."""

import re

ASK = "Ask the engineer to"
LIKE_THESE = "like those in this audit"
GIVE_SCORES = f"{ASK} give the audit the model's score for each class."
ADD_OR_LEAVE_OUT = (
    f"{ASK} add images of every class, or to limit the policy to the classes that have some "
    "(`require_all_classes: false`)."
)


def to_the_engineer(step: str) -> str:
    """The same step, where its reader is the engineer."""
    step = re.sub(rf"{ASK} (\w)", lambda found: found[1].upper(), step)
    return step.replace(f", a{ASK[1:]} ", ", ").replace(", or to ", ", or ")
