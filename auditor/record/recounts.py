"""The figures once more, under another defensible view of the data. A rule must pass on each."""

from typing import Literal

from auditor.record.base import Part
from auditor.record.groups import Attribute
from auditor.record.pairing import Pairing
from auditor.record.performance import Performance

View = Literal["without_near_copies", "stored_pixels", "ties_lost"]


class Recount(Part):
    view: View
    images: int
    """Those that it leaves out, or whose answer it changes."""
    performance: Performance
    attributes: list[Attribute]
    pairing: Pairing | None = None
