"""Where an audit has too many classes to treat each one in full."""

FEW_CLASSES = 12
"""Captions take seconds each, and a reader cannot take in more classes than this."""


def are_many(classes: int) -> bool:
    return classes > FEW_CLASSES
