"""Changes every part of a record, however deep it lies."""

from collections.abc import Callable
from typing import Any

from auditor.record.base import Part


def rewritten(value: Any, change: Callable[[Any], Any]) -> Any:
    """`change` sees each part, and then what its result holds.

    What the user typed into the spec, such as the policy, is no Part and stays as typed.
    """
    match value := change(value):
        case list():
            return [rewritten(item, change) for item in value]
        case dict():
            return {key: rewritten(item, change) for key, item in value.items()}
        case Part():
            return value.model_copy(update={key: rewritten(item, change) for key, item in value})
    return value
