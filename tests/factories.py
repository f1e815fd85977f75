"""Made-up records, for tests of everything that reads one.

`make_record()` is undecided, held only by its open findings. `make_record(**PASSING)` passes and
`make_record(**FAILING)` fails on accuracy. Rules and verdict come from the real policy engine.
"""

import datetime
import math
import random

import numpy as np
import yaml

from auditor.policy.evaluate import judge
from auditor.record.base import Estimate
from auditor.record.bundle import POLICY
from auditor.record.digests import digest_bytes
from auditor.record.findings import Finding, Search
from auditor.record.groups import Attribute
from auditor.record.naming import WITHHELD, ClassNaming
from auditor.record.performance import Performance
from auditor.record.schema import Measurements, Record
from auditor.spec.rules import Policy

CLASSES = ("cat", "coffee")
WEIGHTS = b"made-up weights"
"""A file with this content has the record's weights digest."""
STARTED = datetime.datetime(2026, 11, 20, 9, 30, tzinfo=datetime.UTC)
_WORDS = (  # noqa: SIM905
    "grass lawn outdoors green blurred sunlight garden fence shadow close ground wooden table "
    "indoors window brown pattern wall bright corner texture"
).split()


def make_policy(*rules, **keys):
    rules = rules or (
        {"id": "accuracy", "check": "accuracy", "min": 0.75, "reason": "Staff check the rest."},
        {"id": "recall", "check": "recall", "min": 0.70},
        {"id": "lighting-gap", "check": "gap", "attribute": "lighting", "max": 0.25},
        {"id": "shortcuts", "check": "shortcuts", "max_effect": 0.20},
    )
    stated = {"name": "release", "author": "Model risk committee", "date": "2026-11-02"}
    return Policy.model_validate({**stated, **keys, "rules": list(rules)})


def around(value, margin=0.04):
    return Estimate(value=value, low=max(value - margin, -1), high=min(value + margin, 1))


def _rate(hits, n):
    if not n:
        return Estimate.undefined("there are no such images")
    centre = (hits + 1.92) / (n + 3.84)
    margin = 1.96 * math.sqrt(hits * (n - hits) / n + 0.96) / (n + 3.84)
    return Estimate(value=hits / n, low=max(centre - margin, 0), high=min(centre + margin, 1))


def make_performance(names=CLASSES, *, per_class=400, empty=()):
    """Each class is mistaken for the next one. The classes in `empty` have no images."""
    counts = [0 if name in empty else per_class for name in names]
    wrong = [round(n * (0.09 + 0.01 * (i * 3 % 5))) for i, n in enumerate(counts)]
    classes, confusion = [], []
    for i, (name, n) in enumerate(zip(names, counts, strict=True)):
        right = n - wrong[i]
        predicted = right + wrong[i - 1]
        rates = {"recall": _rate(right, n), "precision": _rate(right, predicted)}
        classes.append({"class": name, "n": n, "units": n, "predicted": predicted, **rates})
        for other, count in ((name, right), (names[(i + 1) % len(names)], wrong[i])):
            if count:
                confusion.append({"true": name, "predicted": other, "n": count})
    accuracy = _rate(sum(counts) - sum(wrong), sum(counts))
    return Performance(
        n=sum(counts),
        accuracy=accuracy,
        mean_recall=accuracy,
        mean_precision=accuracy,
        classes=classes,
        confusion=confusion,
    )


def make_finding(concept="grass", class_="cat", status="confirmed", effect=0.42, **keys):
    """A finding with the id `CLASS-CONCEPT`. With `effect=None`, it could not be measured."""
    estimate = Estimate.undefined("the concept hardly varies within a class")
    sentence = f"{concept.capitalize()} goes with {class_}, but too few images lack it to test it."
    comparisons = []
    if effect is not None:
        estimate = around(effect, 0.07)
        sentence = (
            f"Among photos of the same true class, the model says {class_} "
            f"{effect * 100:.0f} points more often when {concept} is shown."
        )
        comparisons = [
            {"among": among, "n_with": 130, "n_without": 135, "rate_with": base + size}
            | {"rate_without": base, "difference": around(size, 0.07)}
            for among, base, size in (("own", 0.8, effect / 4), ("others", 0.02, effect))
        ]
    fields = {
        "id": f"{class_}-{concept}",
        "class": class_,
        "concept": concept,
        "unnamed": concept.startswith("unnamed pattern"),
        "absence_of": concept.removeprefix("no ") if keys.get("lacking") else None,
        "words": [concept],
        "sources": ["captions", "vocabulary"],
        "status": status,
        "expected": False,
        "effect": estimate,
        "comparisons": comparisons,
        "p": None if effect is None else 0.001 if status == "confirmed" else 0.62,
        "sentence": sentence,
    }
    return Finding.model_validate(fields | keys)


def make_attribute(name="lighting", groups=None, *, names=CLASSES, source="labelled", **keys):
    """`groups` maps each group to its images per class and its recall."""
    groups = groups or {"day": (220, 0.92), "night": (173, 0.86)}
    judged = [recall for n, recall in groups.values() if n >= 10]
    gap = Estimate(value=(size := max(judged) - min(judged)), low=size / 4, high=size + 0.06)
    measures = {
        "gap": gap,
        "worst_group": around(min(judged)),
        "equalized_odds": gap,
        "demographic_parity": around(0.05, 0.04),
        "four_fifths": None,
    }
    cells, summaries = [], []
    for group, (n, recall) in groups.items():
        rate, total = _rate(round(n * recall), n), n * len(names)
        summaries.append(
            {"name": group, "n": total, "units": total, "too_small": n < 10}
            | {"accuracy": _rate(round(total * recall), total)}
        )
        cells += [
            {"class": class_, "group": group, "n": n, "units": n, "too_small": n < 10}
            | {"recall": rate.value, "low": rate.low, "high": rate.high, "reason": rate.reason}
            for class_ in names
        ]
    small = [group for group, (n, _) in groups.items() if n < 10]
    fields = {
        "name": name,
        "source": source,
        "missing": 14 if source == "labelled" else 0,
        "worst_gap": gap,
        "groups": summaries,
        "classes": [{"class": class_, **measures} for class_ in names],
        "cells": sorted(cells, key=lambda cell: names.index(cell["class"])),
        "notes": [f"The gap leaves out {group}, which is too small to judge." for group in small],
    }
    return Attribute.model_validate(fields | measures | keys)


def make_search(names=CLASSES, **keys):
    fields = {
        "alpha": 0.05,
        "permutations": 999,
        "tolerance": 0.20,
        "concepts_tried": {"captions": 41, "vocabulary": 2400, "pixels": 6},
        "concepts_present": 212,
        "small_effects": 3,
        "detectable": [{"class": name, "effect": 0.16} for name in names],
        "smallest_detectable_effect": 0.16,
        "images_for_power": None,
        "forbidden": [],
    }
    return Search.model_validate(fields | keys)


def make_class_naming(name):
    draws = random.Random(name)
    maxima = [draws.gauss(0.24, 0.05) for _ in range(100)]
    threshold = float(np.median(maxima))
    words = [(name, "class"), ("whiskers", "expected"), *((word, "suspect") for word in _WORDS)]
    words.insert(6, (WITHHELD, "suspect"))
    scores = [0.58 * 0.86**rank - 0.04 for rank in range(len(words))]
    return ClassNaming(
        name=name,
        threshold=threshold,
        threshold_source="null",
        null_maxima=maxima,
        keywords=[
            {"word": word, "score": score, "flagged": score >= threshold, "role": role}
            | {"withheld": word == WITHHELD}
            for (word, role), score in zip(words, scores, strict=True)
        ],
        correct_exemplars=10,
        misclassified_exemplars=10,
        notes=[],
    )


def _findings(first, second):
    collect = f"Add photos of {second} without a table, and of other classes with one."
    return [
        make_finding("grass", first, words=["grass", "lawn", "outdoors"], contrast="indoors"),
        make_finding("whiskers", first, effect=0.25, expected=True),
        make_finding("table", second, "inconclusive", None, collect=collect, sources=["captions"]),
        make_finding("blur", second, "cleared", 0.03, whole_image="blur", sources=["pixels"]),
    ]


def spec_text():
    model = {"kind": "timm", "name": "resnet18.a1_in1k", "weights": "model.safetensors"}
    spec = {"version": 1, "system": _SYSTEM, "model": model, "data": {"audit": "audit.csv"}}
    return yaml.safe_dump(spec | {"policy": POLICY}, sort_keys=False).encode()


def policy_text(policy):
    return yaml.safe_dump(policy.model_dump(mode="json", exclude_none=True)).encode()


_SYSTEM = {
    "name": "Listing photo sorter",
    "version": "1.4",
    "provider": "Example Ltd",
    "purpose": "Sorts sellers' photos into shop categories",
    "risk_class": "minimal",
}
_ANALYSES = ("keywords", "shortcuts", "groups", "heatmaps")
PASSING = {"findings": [make_finding("blur", "coffee", "cleared", 0.03)]}
FAILING = {"policy": make_policy({"id": "accuracy", "check": "accuracy", "min": 0.97})}
PERFORMANCE_ONLY = {
    "analyses": [{"name": n, "ran": False, "reason": "not asked for"} for n in _ANALYSES],
    "policy": make_policy({"id": "accuracy", "check": "accuracy", "min": 0.75}),
    "naming": None,
    "classes": [],
    "search": None,
    "findings": [],
    "attributes": [],
}


def make_record(*, class_names=CLASSES, **overrides):
    """A record. Any of its top-level fields can be overridden, by a model or a mapping."""
    names = list(class_names)
    policy = Policy.model_validate(overrides.pop("policy", make_policy()))
    performance = Performance.model_validate(overrides.pop("performance", make_performance(names)))
    n = performance.n
    cameras = {"phone": (300, 0.90), "compact": (90, 0.87), "film": (3, 2 / 3)}
    probe = {"indoors": (210, 0.85), "outdoors": (190, 0.94)}
    instruments = {
        "captioner": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "embedder": "sentence-transformers/all-MiniLM-L6-v2",
        "scorer": "google/siglip-base-patch16-224",
    }
    fields = {
        "system": _SYSTEM,
        "run": {
            "started": STARTED,
            "finished": STARTED + datetime.timedelta(minutes=7),
            "seed": 0,
            "spec_digest": digest_bytes(spec_text()),
            "policy_digest": digest_bytes(policy_text(policy)),
            "versions": {"auditor": "0.1.0", "python": "3.11.9", "torch": "2.14.1"},
            "instruments": [
                {"role": role, "name": name, "precision": "bfloat16"}
                | {"revision": digest_bytes(name.encode())[:40]}
                for role, name in instruments.items()
            ],
        },
        "model": {
            "kind": "timm",
            "name": "resnet18.a1_in1k",
            "revision": None,
            "weights_digest": digest_bytes(WEIGHTS),
            "classes": names,
            "preprocessing": {
                "size": "224 by 224 pixels",
                "crop": "centre, 95% of the shorter side",
                "interpolation": "bicubic",
                "normalisation": "mean 0.485, 0.456, 0.406; deviation 0.229, 0.224, 0.225",
            },
            "decision": None,
        },
        "data": {
            "n": n,
            "listed": n + 2,
            "skipped": 2,
            "overlapping": 0,
            "conflicting_duplicates": 0,
            "units": n,
            "unit": None,
            "digest": digest_bytes(b"audit images"),
            "train_n": 2000,
            "train_skipped": 0,
            "train_digest": digest_bytes(b"training images"),
            "provenance": {"source": "Shop uploads", "labelling": "Sellers' categories"}
            | {"used_for_tuning": False},
        },
        "policy": policy,
        "expected": {names[0]: ["whiskers"]},
        "analyses": [{"name": name, "ran": True} for name in _ANALYSES],
        "performance": performance,
        "naming": {"k": 10, "f_min": 0.15, "t_sim": 0.2, "prompt": "Describe this image."}
        | {"null_draws": 100, "captions": 20 * len(names), "pool_size": 41, "withheld": 1}
        | {"latent_space": "model", "screens": []},
        "classes": [make_class_naming(name) for name in names],
        "search": make_search(names),
        "findings": _findings(*names[:2]),
        "attributes": [
            make_attribute(names=names),
            make_attribute("camera", cameras, names=names),
            make_attribute("setting", probe, names=names, source="model-labelled"),
        ],
    }
    forced = {key: overrides.pop(key) for key in ("verdict", "rules") if key in overrides}
    judged = judge(Measurements.model_validate(fields | overrides))
    return Record.model_validate(dict(judged) | forced)
