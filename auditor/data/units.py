"""Which images are not independent of each other."""

from collections.abc import Hashable, Iterable, Sequence


def number_units(ties: Sequence[Iterable[Hashable]]) -> list[int]:
    """Return a unit for each image, from 0 up. Images that share any tie share their unit."""
    parent = list(range(len(ties)))

    def root(index: int) -> int:
        while parent[index] != index:
            parent[index] = parent[parent[index]]
            index = parent[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, keys in enumerate(ties):
        for key in keys:
            parent[root(index)] = root(first_with.setdefault(key, index))
    numbers: dict[int, int] = {}
    return [numbers.setdefault(root(index), len(numbers)) for index in range(len(ties))]
