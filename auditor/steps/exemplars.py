"""Chooses each class's exemplars, and draws them with their bias heatmaps."""

from collections.abc import Mapping

import numpy as np

from auditor.analysis.exemplars import Exemplars, select_exemplars
from auditor.analysis.keywords import learned_embeddings, similarities
from auditor.analysis.margins import margins
from auditor.analysis.withheld import redact
from auditor.arrays import Floats
from auditor.record.evidence import ClassEvidence
from auditor.steps.audit import Audit

# Captions take seconds each, and a reader cannot take in more classes than this.
MOST_NAMED_CLASSES = 12
_MOST_SHOWN = 10


def latent_space(audit: Audit) -> Floats:
    images = audit.all_images
    return audit.kit.scorer.embed_images(images.files) if images.latents is None else images.latents


def choose_exemplars(audit: Audit) -> dict[int, Exemplars]:
    """Return exemplars by class. With many classes, only the most confused get them."""
    images = audit.all_images
    wrong = images.predictions != images.labels
    confusion = np.bincount(images.predictions[wrong], minlength=len(audit.classes))
    confusion += np.bincount(images.labels[wrong], minlength=len(audit.classes))
    predicted = np.unique(images.predictions)
    candidates = np.intersect1d(predicted, images.labels)
    if len(candidates) < 2:  # Equation 4 needs another class to compare with.
        candidates = predicted
    named = candidates[np.argsort(-confusion[candidates], kind="stable")[:MOST_NAMED_CLASSES]]
    latents, distances = latent_space(audit), margins(scores=images.scores, labels=images.labels)
    return {
        int(position): select_exemplars(
            of=position,
            latents=latents,
            labels=images.labels,
            predictions=images.predictions,
            margins=distances,
            k=audit.spec.naming.k,
            seed=audit.spec.seed,
        )
        for position in sorted(named)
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
    patches = audit.kit.scorer.embed_patches(files)
    return {
        int(rows[i]): similarities(vectors=patches[i].astype(np.float32), learned=learned)[..., c]
        for c, chosen in enumerate(local)
        for i in chosen.rows
    }
