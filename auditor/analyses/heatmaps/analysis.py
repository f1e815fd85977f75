"""Draws each class's exemplars with their bias heatmaps."""

from collections.abc import Mapping

import numpy as np

from auditor.analyses.interface import Analysis, Result, Work
from auditor.analyses.keywords.analysis import Named
from auditor.analyses.keywords.ranking import learned_embeddings, similarities
from auditor.analyses.shared.exemplars import ONE_CLASS, Exemplars, expected_exemplars
from auditor.analyses.shared.gallery import Gallery
from auditor.analyses.shared.mining import Mining
from auditor.arrays import Floats
from auditor.instruments.instruments import Instruments
from auditor.instruments.scorer import Scorer
from auditor.tasks.outcomes import Classified

_MAPS_AT_ONCE = 256


def _bias_maps(
    images: Classified, exemplars: Mapping[int, Exemplars], scorer: Scorer
) -> dict[int, Floats]:
    """SaMyNa, appendix A: equations 3 and 4 on image vectors, then each patch's cosine."""
    rows = np.sort(np.concatenate([chosen.rows for chosen in exemplars.values()]))
    files = [images.files[row] for row in rows]
    local = [chosen.within(rows) for chosen in exemplars.values()]
    learned = learned_embeddings(exemplars=local, vectors=scorer.embed_images(files))
    columns = {i: column for column, chosen in enumerate(local) for i in chosen.rows.tolist()}
    maps = {}
    for start in range(0, len(files), _MAPS_AT_ONCE):
        patches = scorer.embed_patches(files[start : start + _MAPS_AT_ONCE])
        for i, grid in enumerate(patches, start):
            own = learned[[columns[i]]]
            maps[int(rows[i])] = similarities(vectors=grid.astype(np.float32), learned=own)[..., 0]
    return maps


def run(
    mining: Mining, instruments: Instruments, gallery: Gallery, keywords: Named | None
) -> Result:
    images, exemplars, comparable = mining.images, mining.exemplars, len(mining.exemplars) > 1
    maps = _bias_maps(images, exemplars, instruments.scorer) if comparable else {}
    captions = keywords.captions if keywords else {}
    pictures = gallery.exemplars(images, exemplars, captions=captions, maps=maps)
    return Result(evidence={"classes": pictures}, not_assessed=None if comparable else ONE_CLASS)


ANALYSIS = Analysis(
    run,
    needs_attention=True,
    instruments=lambda _: ["scorer"],
    work=lambda spec, inputs: Work(scored=2 * expected_exemplars(spec, inputs.data.audit.labels)),
)
