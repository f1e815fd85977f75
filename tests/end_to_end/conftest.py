import zlib
from functools import cache

import numpy as np
import pytest

from auditor.data.images.files import open_image
from auditor.instruments import subject
from auditor.instruments.captioner import Captioner
from auditor.instruments.embedder import Embedder
from auditor.instruments.scorer import Scorer
from auditor.instruments.source import Source
from tests import repeated_work
from tests.end_to_end.project import Project
from tests.end_to_end.releases import Versions

_WIDTH = 12
_SHRUNK = {}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDITOR_CACHE", str(tmp_path / "cache"))
    repeated_work.share_between_audits(monkeypatch)
    return Project(tmp_path)


@pytest.fixture
def versions(project):
    return Versions(project)


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    """Instruments that take no time. Set the captioner's words in the returned list."""
    sentences = ["A red wall in a garden.", "A green field under a cloud."]

    def find(*, role, name, dtype, where):
        return Source(role, "stand-in", tmp_path, "0", dtype, where)

    def caption(_, files):
        return [sentences[int(_pixels(file, 1).argmax()) % len(sentences)] for file in files]

    def images(_, files):
        return _unit(np.stack([_pixels(file, 2).ravel() for file in files]))

    def patches(_, files):
        return [_unit(np.tile(_pixels(file, 4), _WIDTH // 3)) for file in files]

    def texts(_, texts):
        return _unit(np.stack([_random_vector(text) for text in texts]))

    monkeypatch.setattr(Source, "find", find)
    monkeypatch.setattr(Captioner, "caption", caption)
    monkeypatch.setattr(Embedder, "embed", texts)
    monkeypatch.setattr(Scorer, "embed_texts", texts)
    monkeypatch.setattr(Scorer, "embed_images", images)
    monkeypatch.setattr(Scorer, "embed_patches", patches)
    # Among random vectors, any other kind of image would win as often.
    monkeypatch.setattr(subject, "_KINDS", subject._kinds("everyday", "a photo", unnamed="a photo"))
    repeated_work.shorten_the_vocabulary(monkeypatch)
    return sentences


@cache
def _random_vector(text):
    return np.random.default_rng(zlib.crc32(text.encode())).normal(size=_WIDTH)


def _pixels(file, side):
    if (key := (file.digest, file.box, side)) not in _SHRUNK:
        _SHRUNK[key] = np.asarray(file.part_of(open_image(file.path)).resize((side, side)))
    return _SHRUNK[key].astype(np.float32) - 99.5


def _unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)
