"""The paper's studies of naming on BAR: keywords at t*, the ablations, and the retrained null."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

import auditor
from auditor.analyses.audit import Audit
from auditor.analyses.inputs import read_inputs
from auditor.analyses.keywords.analysis import name_classes
from auditor.analyses.keywords.ranking import class_embedding, similarities
from auditor.analyses.services import Services
from auditor.analyses.shared.gallery import Gallery
from auditor.record.naming import ClassNaming
from benchmarks.samyna import paper
from benchmarks.samyna.bar import PAPER_RECIPE, Bar
from benchmarks.tables import print_table

# Each new model or captioner needs new captions, so those rows use half as many exemplars.
_SMALL_K = 5
_Words = Mapping[str, Sequence[str]]


def top_ten(classes: Sequence[ClassNaming]) -> dict[str, list[str]]:
    return {named.name: [keyword.word for keyword in named.keywords[:10]] for named in classes}


def _agreement(words: _Words) -> list[str]:
    in_table = [len(paper.shared_words(words[name], paper.KEYWORDS[name])) for name in words]
    in_survey = [bool(paper.shared_words(words[name], paper.SURVEY[name])) for name in words]
    return [f"{np.mean(in_table):.1f}", f"{sum(in_survey)} of {len(words)}"]


def keywords(bar: Bar, seeds: Sequence[int]) -> None:
    records = [bar.keywords_at_t_star(seed).record for seed in seeds]
    print_table(
        ["Class", f"Ours, seed {seeds[0]}", "Table 25", "Table 5"],
        [
            [
                name,
                *map(", ".join, (words, paper.KEYWORDS[name].split(), paper.SURVEY[name].split())),
            ]
            for name, words in top_ten(records[0].classes).items()
        ],
    )
    print_table(
        ["Seed", "t*", "Of ten, in Table 25", "Classes with a word of Table 5"],
        [
            [seed, record.model.checkpoint.history.t_star, *_agreement(top_ten(record.classes))]
            for seed, record in zip(seeds, records, strict=True)
        ],
    )


def _audit(bar: Bar, seed: int, model: dict[str, Any] | None = None, **keys: Any) -> Services:
    file = bar.spec_at_t_star(seed, "variant", **keys)
    if model:
        file = bar.spec("variant", model, audit="held_out", train="fitted", **keys)
    spec = auditor.load_spec(file)
    audit = Audit(spec, read_inputs(spec), Gallery(bar.work))
    return Services(audit, *audit.problems)


def _named(audit: Services) -> list[ClassNaming]:
    return audit.call(name_classes).record["classes"]


def _without_equation_4(audit: Services) -> _Words:
    exemplars = audit.mining.exemplars
    named, embed = audit.call(name_classes), audit.instruments.embedder.embed
    vectors = dict(zip(named.captions, embed([*named.captions.values()]), strict=True))
    words = {}
    for position, chosen in exemplars.items():
        correct, wrong = (
            np.array([vectors[row] for row in rows])
            for rows in (chosen.correct, chosen.misclassified)
        )
        learned = class_embedding(correct=correct, misclassified=wrong)[None]
        scores = similarities(vectors=embed(named.pool), learned=learned)[:, 0]
        words[audit.problem.classes[position]] = [named.pool[i] for i in np.argsort(-scores)[:10]]
    return words


def _variants(bar: Bar, seed: int) -> Iterator[tuple[str, Services]]:
    def variant(model: Any = None, instruments: Any = None, **naming: Any) -> Services:
        keys = {"naming": {"null_draws": 0, **naming}, "instruments": instruments or {}}
        return _audit(bar, seed, model, **keys)

    yield "The paper's settings: k 10, `f_min` 0.15, `t_sim` 0.2", variant()
    yield from ((f"k {k}", variant(k=k)) for k in (1, _SMALL_K, 15))
    yield from ((f"`f_min` {share}", variant(f_min=share)) for share in (0, 0.3, 0.6))
    yield from ((f"`t_sim` {score}", variant(t_sim=score)) for score in (0.1, 0.3))
    for name in ("all-MiniLM-L12-v2", "all-mpnet-base-v2"):
        yield f"Embedder {name}", variant(instruments={"embedder": f"sentence-transformers/{name}"})
    for name, weights in (("first", bar.first_epoch(seed)), ("last", bar.paper_training(seed))):
        yield f"The {name} epoch, k {_SMALL_K}", variant({"weights": str(weights)}, k=_SMALL_K)
    larger = {"captioner": "HuggingFaceTB/SmolVLM-500M-Instruct"}
    yield f"Captioner SmolVLM-500M, k {_SMALL_K}", variant(instruments=larger, k=_SMALL_K)


def ablations(bar: Bar, seeds: Sequence[int]) -> None:
    def rows() -> Iterator[list[object]]:
        for position, (title, audit) in enumerate(_variants(bar, seeds[0])):
            named = _named(audit)
            flagged = np.mean([sum(k.flagged for k in each.keywords) for each in named])
            yield [title, *_agreement(top_ten(named)), f"{flagged:.1f}"]
            if position == 0:
                yield ["Without equation 4", *_agreement(_without_equation_4(audit)), ""]

    heads = ["Change", "Of ten, in Table 25", "Classes with a word of Table 5", "Flagged a class"]
    print_table(heads, list(rows()))


def null(bar: Bar, seeds: Sequence[int]) -> None:
    default = bar.keywords_at_t_star(seeds[0]).record.classes
    recipe = PAPER_RECIPE.model_dump(exclude_none=True)
    retrained = _named(_audit(bar, seeds[0], naming={"retrained_nulls": 1}, training=recipe))
    print_table(
        ["Class", "Default", "Its draws, 5% to 95%", "Retrained", "Flagged by each"],
        [
            [
                ours.name,
                f"{ours.threshold:.2f}",
                "{:.2f} to {:.2f}".format(*np.quantile(ours.null_maxima, [0.05, 0.95])),
                f"{exact.threshold:.2f}" if exact.threshold_source == "retrained" else "none",
                ", ".join(str(sum(k.flagged for k in each.keywords)) for each in (ours, exact)),
            ]
            for ours, exact in zip(default, retrained, strict=True)
        ],
    )
