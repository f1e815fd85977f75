"""Chooses each class's exemplars, and draws them with their bias heatmaps."""

from collections.abc import Mapping, Sequence

import numpy as np

from auditor.analysis.exemplars import Exemplars, select_exemplars
from auditor.analysis.focus import Focus, choose_focus
from auditor.analysis.keywords import learned_embeddings, similarities
from auditor.analysis.margins import margins
from auditor.analysis.withheld import redact
from auditor.arrays import Floats
from auditor.record.evidence import ClassEvidence
from auditor.steps.audit import Audit
from auditor.steps.classified import Classified

_MOST_SHOWN = 10
_MAPS_AT_ONCE = 256


def latent_space(audit: Audit, images: Classified) -> Floats:
    return audit.kit.scorer.embed_images(images.files) if images.latents is None else images.latents


def focus_of(audit: Audit) -> Focus:
    images = audit.all_images
    wanted = [audit.classes.index(name) for name in audit.spec.focus]
    return choose_focus(labels=images.labels, predictions=images.predictions, wanted=wanted)


def choose_exemplars(audit: Audit) -> dict[int, Exemplars]:
    """Return exemplars by class: for those in `focus`, or else for the most confused."""
    return exemplars_among(audit, audit.all_images, focus_of(audit).classes)


def exemplars_among(
    audit: Audit, images: Classified, classes: Sequence[int]
) -> dict[int, Exemplars]:
    latents = latent_space(audit, images)
    distances = margins(scores=images.scores, labels=images.labels)
    return {
        position: select_exemplars(
            of=position,
            latents=latents,
            labels=images.labels,
            predictions=images.predictions,
            margins=distances,
            k=audit.spec.naming.k,
            seed=audit.spec.seed,
        )
        for position in classes
    }


def show_exemplars(
    audit: Audit, exemplars: Mapping[int, Exemplars], captions: Mapping[int, str]
) -> dict[str, ClassEvidence]:
    with_maps = audit.spec.wants("heatmaps") and len(exemplars) > 1
    maps = _bias_maps(audit, exemplars) if with_maps else {}
    evidence = {}
    for position, chosen in exemplars.items():
        heat = {row: maps[row] for row in chosen.rows if row in maps}
        limit = max(float(np.quantile(np.abs([*heat.values()]), 0.99)), 1e-3) if heat else None
        correct, misclassified = (
            [
                audit.gallery.picture(
                    audit.all_images,
                    row,
                    caption=redact(captions[row]) if row in captions else None,
                    maps={"bias": heat[row] / limit} if limit else None,
                )
                for row in rows[:_MOST_SHOWN].tolist()
            ]
            for rows in (chosen.correct, chosen.misclassified)
        )
        evidence[audit.classes[position]] = ClassEvidence(
            correct=correct, misclassified=misclassified, heatmap_limit=limit
        )
    return evidence


def _bias_maps(audit: Audit, exemplars: Mapping[int, Exemplars]) -> dict[int, Floats]:
    """SaMyNa, appendix A: equations 3 and 4 on image vectors, then each patch's cosine."""
    rows = np.sort(np.concatenate([chosen.rows for chosen in exemplars.values()]))
    files = [audit.all_images.files[row] for row in rows]
    local = [chosen.within(rows) for chosen in exemplars.values()]
    learned = learned_embeddings(exemplars=local, vectors=audit.kit.scorer.embed_images(files))
    columns = {i: column for column, chosen in enumerate(local) for i in chosen.rows.tolist()}
    maps = {}
    for start in range(0, len(files), _MAPS_AT_ONCE):
        patches = audit.kit.scorer.embed_patches(files[start : start + _MAPS_AT_ONCE])
        for i, grid in enumerate(patches, start):
            own = learned[[columns[i]]]
            maps[int(rows[i])] = similarities(vectors=grid.astype(np.float32), learned=own)[..., 0]
    return maps
