import hashlib
import subprocess
import sys

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from auditor.errors import InputError
from auditor.record.weights import weights_digest


@given(st.binary(max_size=60))
def test_any_single_file_gives_its_sha256(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.onnx"
    path.write_bytes(content)
    assert weights_digest(path) == hashlib.sha256(content).hexdigest()


def test_a_folder_counts_what_ships_and_nothing_else(tmp_path):
    shipped = ["model-1.safetensors", "model-2.safetensors", "config.json"]
    for name in shipped:
        (tmp_path / name).write_text(name)
    seen = {weights_digest(tmp_path)}
    for name in ("README.md", "optimizer.pt", "training_args.bin", "._model-1.safetensors"):
        (tmp_path / name).write_text(name)
    assert weights_digest(tmp_path) in seen
    for name in [*shipped, "preprocessor_config.json"]:
        (tmp_path / name).write_text("changed")
        seen.add(weights_digest(tmp_path))
    assert len(seen) == 5


@pytest.mark.parametrize("as_constant", [False, True])
def test_onnx_external_data_counts(tmp_path, as_constant):
    tensor = onnx.numpy_helper.from_array(np.ones(500, np.float32), "w")
    nodes = [onnx.helper.make_node("Constant", [], ["w"], value=tensor)] if as_constant else []
    graph = onnx.helper.make_graph(nodes, "g", [], [], [] if as_constant else [tensor])
    options = {"save_as_external_data": True, "location": "w.data", "convert_attribute": True}
    onnx.save(onnx.helper.make_model(graph), tmp_path / "a.onnx", **options)
    before = weights_digest(tmp_path / "a.onnx")
    renamed = (tmp_path / "a.onnx").rename(tmp_path / "shipped.model")
    assert weights_digest(renamed) == before
    (tmp_path / "w.data").write_bytes(bytes(2000))
    assert weights_digest(renamed) != before
    (tmp_path / "w.data").unlink()
    with pytest.raises(InputError, match=r"w\.data"):
        weights_digest(renamed)


def test_nothing_to_digest_is_bad_input(tmp_path):
    for path in (tmp_path, tmp_path / "absent.pt"):
        with pytest.raises(InputError, match=path.name):
            weights_digest(path)


def test_it_imports_neither_torch_nor_onnx():
    code = "import sys, auditor.record.weights; print({'torch', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
