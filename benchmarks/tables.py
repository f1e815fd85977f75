"""Results as Markdown, as the docs hold them."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in chain([heads, ["---"] * len(heads)], rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
