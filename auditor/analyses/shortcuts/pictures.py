"""A finding's pictures, with and without."""

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.shortcuts.findings import Found
from auditor.record.evidence import FindingEvidence
from auditor.stats.sampling import in_turn

_PICTURES = 6


def show(audit: Audit, found: Found) -> FindingEvidence:
    """The model's answers play no part in the choice."""
    sides = []
    for side, sign in ((found.split.shown, 1), (found.split.absent, -1)):
        rows = np.flatnonzero(side)
        rows = rows[np.argsort(-sign * found.strength[rows], kind="stable")]
        rows = in_turn(rows=rows, by=audit.images.labels == found.class_index)[:_PICTURES]
        sides.append([audit.gallery.picture(audit.images, row) for row in rows.tolist()])
    with_it, without = sides[::-1] if found.finding.lacking else sides
    return FindingEvidence(with_concept=with_it, without_concept=without)
