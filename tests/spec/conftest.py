import pytest

MINIMAL = """\
version: 1
system: {name: Tagger}
model: {kind: timm, name: resnet18}
data: {audit: images}
"""


@pytest.fixture
def minimal():
    return MINIMAL


@pytest.fixture
def write(tmp_path):
    (tmp_path / "images").mkdir()

    def write(content, name="audit.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
