"""Propose: every candidate, gathered without a look at the model's outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from auditor.analyses.shortcuts.candidates import Candidate, Candidates
from auditor.analyses.shortcuts.metadata import Value
from auditor.analyses.shortcuts.patterns import class_directions, find_patterns, packed, unpacked
from auditor.analyses.shortcuts.presence import Split
from auditor.analyses.shortcuts.thresholds import PATTERN_COUNTS
from auditor.analyses.shortcuts.views import ONLY_VIEW, View
from auditor.arrays import Floats, Ints
from auditor.data.boxes.traits import SIZE
from auditor.instruments.pixels import PROPERTIES, property_named, property_scores
from auditor.instruments.reader import Reader
from auditor.instruments.vocabulary import Term
from auditor.record.findings import Finding, Pattern, ViewName


def propose(
    *,
    embeddings: Floats,
    measures: Floats,
    labels: Ints,
    reader: Reader,
    values: Sequence[Value],
    vocabulary: Sequence[Term],
    keywords: Sequence[str],
    examples: Mapping[str, Floats],
    earlier: Sequence[Finding],
    view: View = ONLY_VIEW,
) -> Candidates:
    """`examples` are directions. What sorted the images of an `earlier` finding is tried again."""
    known = {
        (f.pattern.key, f.pattern.direction): f
        for f in earlier
        if f.pattern and (f.comparisons or f.lost)
    }
    said = {*keywords, *(p.key for f in earlier if (p := f.pattern) and p.source == "captions")}
    words = {
        term.word: Candidate(term.word, "vocabulary", term.kind, in_captions=term.word in said)
        for term in vocabulary[::-1]
    }
    # Sorted, since a candidate's place settles ties and must not follow the classes' or columns'.
    words = {word: Candidate(word, "captions") for word in sorted(said)} | words
    values, examples = sorted(values, key=lambda v: v.name), dict(sorted(examples.items()))
    # A word for a whole-image property gives way to its measure, and either to example pictures.
    words = {k: word for k, word in words.items() if not (k in examples or property_named(k))}

    looks = [packed(look) for look in class_directions(embeddings, labels)]
    kept = [direction for key, direction in known if direction and key == reader.scorer_name]
    once = slice(None) if view.pictures is None else np.unique(view.pictures, return_index=True)[1]
    fitted = [*find_patterns(embeddings[once], labels[once])]
    if looks:  # What mostly goes with a class varies little within it, but plainly over all images.
        fitted += [*find_patterns(embeddings, np.zeros_like(labels), PATTERN_COUNTS[:2])]
    directions = [*dict.fromkeys([*kept, *looks, *map(packed, fitted)])]
    items = [
        *(Candidate(name, "examples") for name in examples),
        *words.values(),
        *(
            Candidate(
                "",
                "patterns",
                is_class_direction=d in looks,
                earlier=known.get((reader.scorer_name, d)),
            )
            for d in directions
        ),
    ]
    # A pattern is used as it is stored, so that the next audit sorts the same images alike.
    patterns = [unpacked(direction) for direction in directions]
    patterns = [pattern / (embeddings @ pattern).std().clip(1e-9) for pattern in patterns]
    vectors = np.vstack([*examples.values(), reader.words([*words]), *patterns]).astype(np.float32)

    items += [Candidate(p.name, "pixels") for p in PROPERTIES]
    items += [_of_value(value) for value in values]
    scores = np.empty((len(labels), len(items)), dtype=np.float32)
    np.matmul(embeddings, vectors.T, out=scores[:, : len(vectors)])
    others = [property_scores(measures), *(_value_scores(value, labels) for value in values)]
    scores[:, len(vectors) :] = np.column_stack(others)
    return Candidates(
        items=[replace(i, earlier=i.earlier or known.get((i.name, None))) for i in items],
        scores=scores,
        vectors=np.pad(vectors, ((0, len(items) - len(vectors)), (0, 0))),
        labels=labels,
        size=view.size,
        pictures=view.pictures,
    )


def pattern_of(
    candidates: Candidates, column: int, *, high: bool, scorer: str, view: ViewName = "own"
) -> Pattern:
    """What the record keeps of a candidate. `high` says which side has the finding's images."""
    item = candidates.items[column]
    return Pattern(
        source=item.source,
        key=item.name or scorer,
        direction=None if item.name else packed(candidates.vectors[column]),
        sign=1 if high else -1,
        view=view,
    )


def _of_value(value: Value) -> Candidate:
    exact, is_size = Split(value.shown, value.absent, np.inf), value.column == SIZE
    return Candidate(
        value.name, "metadata", exact=exact, ends=value.ends, is_size=is_size and bool(value.ends)
    )


def _value_scores(value: Value, labels: Ints) -> Floats:
    """An image with no value gets its class's mean, and so counts for neither side."""
    known = value.shown | value.absent
    means = np.bincount(labels, value.shown) / np.maximum(np.bincount(labels, known), 1)
    return np.where(known, value.shown, means[labels])
