"""A rule's next step: who does what."""

ASK = "Ask the engineer to"
LIKE_THESE = "like those in this audit"
GIVE_SCORES = f"{ASK} give the audit the model's score for each class."
ADD_OR_LEAVE_OUT = (
    f"{ASK} add images of every class, or to limit the policy to the classes that have some "
    "(`require_all_classes: false`)."
)
