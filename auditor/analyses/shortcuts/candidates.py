"""Gathers the concepts to test: caption keywords, the vocabulary, examples and pixel properties."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from auditor.analyses.audit import Audit
from auditor.analyses.shortcuts.concepts import Concept, Concepts
from auditor.instruments.pixels import PROPERTIES, measure_files, property_scores
from auditor.instruments.vocabulary import Term, built_in_terms, normal_form
from auditor.record.findings import Source


def gather_concepts(audit: Audit, *, keywords: Iterable[str], forbidden: Iterable[str]) -> Concepts:
    words: dict[str, Concept] = {}
    offered: list[tuple[Source, Iterable[Term]]] = [
        ("vocabulary", [*built_in_terms(), *audit.inputs.terms]),
        ("vocabulary", [Term(normal_form(word), "user") for word in forbidden]),
        ("captions", [Term(word, "") for word in keywords]),
    ]
    for source, terms in offered:
        for term in terms:
            known = words.setdefault(term.word, Concept(term.word, (source,), term.kind))
            if source not in known.sources:
                words[term.word] = replace(known, sources=(*known.sources, source))

    examples = {normal_form(name): files for name, files in audit.inputs.concept_examples.items()}
    properties = [p for p in PROPERTIES if p.name not in examples]
    for name in (*examples, *(p.name for p in properties)):
        words.pop(name, None)

    seen = [*words.values(), *(Concept(name, ("examples",)) for name in examples)]
    vectors = np.vstack(
        [audit.reader.words([*words]), *map(audit.reader.examples, examples.values())]
    )
    measured = property_scores(measure_files(audit.images.files, audit.cache))
    scores = np.empty((len(measured), len(seen) + len(properties)), dtype=np.float32)
    np.matmul(audit.embeddings, vectors.T.astype(np.float32), out=scores[:, : len(seen)])
    scores[:, : len(seen)] += np.array([concept.head_start for concept in seen], dtype=np.float32)
    scores[:, len(seen) :] = measured[:, [PROPERTIES.index(p) for p in properties]]
    return Concepts(
        items=[
            *seen,
            *(
                Concept(
                    p.name,
                    ("pixels",),
                    "whole image",
                    p.clause,
                    tuple(s for s in p.synonyms if s not in examples),
                )
                for p in properties
            ),
        ],
        scores=scores,
        vectors=np.vstack([vectors, audit.reader.words([p.name for p in properties])]),
    )
