"""Lets the processes of a distributed run act as one tracker. Each also works in a lone process."""

from collections.abc import Iterator
from typing import Any, TypeVar

import torch.distributed as distributed

Item = TypeVar("Item")


def _count() -> int:
    started = distributed.is_available() and distributed.is_initialized()
    return distributed.get_world_size() if started else 1


def is_first() -> bool:
    return _count() == 1 or distributed.get_rank() == 0


def from_all(item: Item) -> list[Item]:
    if _count() == 1:
        return [item]
    items: list[Any] = [None] * _count()
    distributed.all_gather_object(items, item)
    return items


def from_first(item: Item) -> Item:
    return from_all(item if is_first() else None)[0]  # type: ignore[return-value]


def streamed_to_first(own: Iterator[Item], counts: list[int]) -> Iterator[Item]:
    """Yield every rank's items, one in memory at a time. All ranks must read to the end."""
    if _count() == 1:
        yield from own
        return
    for rank, count in enumerate(counts):
        for _ in range(count):
            box: list[Any] = [next(own) if rank == distributed.get_rank() else None]
            distributed.broadcast_object_list(box, src=rank)
            yield box[0]
