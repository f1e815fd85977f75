"""A cached property that threads may share."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# One lock for all: transformers sets torch's default type for the whole process while it loads.
_LOADING = threading.RLock()


class once(Generic[T]):
    """`functools.cached_property`, which from Python 3.12 lets two threads both do the work."""

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = make

    def __get__(self, instance: object, owner: type | None = None) -> T:
        values: dict[str, T] = vars(instance)
        name = self._make.__name__
        with _LOADING:
            if name not in values:
                values[name] = self._make(instance)
        return values[name]
