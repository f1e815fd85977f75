import itertools
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from auditor.data.loading import load_data
from auditor.spec.loading import load_spec
from auditor.tasks.truth.reader import truth_reader


@pytest.fixture
def picture(tmp_path):
    """Saves a picture that differs from every other, and returns its path."""
    seeds = itertools.count()

    def picture(name, size=8, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(next(seeds)).integers(0, 256, (size, size, 3), np.uint8)
        Image.fromarray(pixels).save(path, **options)
        return path

    return picture


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(write):
    """Loads the data section that is given as YAML, with the images in their table's order."""

    def load(data, classes=("cat", "dog"), **options):
        head = "version: 1\nsystem: {name: Test}\nmodel: {kind: timm}\n"
        spec = load_spec(write("audit.yaml", f"{head}data: {{{data}}}\n"))
        return as_listed(load_data(truth_reader(spec, list(classes)), **options))

    return load


def as_listed(data):
    audit, train = data.audit.rows_as_listed, data.train and data.train.rows_as_listed
    return replace(
        data,
        audit=data.audit.take(audit),
        train=train and data.train.take(train),
        near_copies={audit.index(row): train.index(of) for row, of in data.near_copies.items()},
    )
