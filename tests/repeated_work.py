"""Many audits are of the same small pictures. Pure functions run once on each of their inputs."""

import copy
import functools
import hashlib
import os
import pickle
from concurrent.futures import Executor, Future
from importlib.metadata import version

from auditor import planning
from auditor.analyses.data_quality import traits
from auditor.analyses.shortcuts import analysis, patterns, presence, propose
from auditor.data.images import inspection
from auditor.data.overlap import copies
from auditor.instruments import pixels, reader, vocabulary
from auditor.runtime import journal, passes


def remembered(function, content=lambda *arguments: arguments):
    results = {}

    def again(*arguments):
        if (name := hashlib.sha256(pickle.dumps(content(*arguments))).digest()) not in results:
            results[name] = function(*arguments)
        return copy.deepcopy(results[name])

    return again


def _file(path, *others):
    """What is missing or large is never taken for the same again."""
    is_small = os.path.isfile(path) and path.stat().st_size < 2**16  # noqa: PTH113
    return (path.read_bytes(), path.suffix, others) if is_small else os.urandom(16)


class _InThisThread(Executor):
    """Over pictures this small, threads spend longer taking turns than working."""

    def __init__(self, *_):
        pass

    def submit(self, function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


_find_patterns, _version = remembered(patterns.find_patterns), functools.cache(version)
_IN_AUDITS = (
    (pixels, "measure_image", remembered(pixels.measure_image)),
    (copies, "distances", remembered(copies.distances)),
    (presence, "_two_clusters", remembered(presence._two_clusters)),
    (propose, "find_patterns", _find_patterns),
    (traits, "find_patterns", _find_patterns),
    (inspection, "_summary", remembered(inspection._summary, _file)),
    (planning, "_product_seconds", remembered(planning._product_seconds)),
    (inspection, "version", _version),
    (journal, "version", _version),
    (inspection, "ThreadPoolExecutor", _InThisThread),
    (passes, "ThreadPoolExecutor", _InThisThread),
)


def share_between_audits(monkeypatch):
    for owner, name, function in _IN_AUDITS:
        monkeypatch.setattr(owner, name, function)


def shorten_the_vocabulary(monkeypatch, step=10):
    """For stand-in instruments, to which every built-in word is one more random vector."""
    terms = vocabulary.built_in_terms()[::step]
    for module in (analysis, reader):
        monkeypatch.setattr(module, "built_in_terms", lambda: terms)
