import html
import shutil

import numpy as np
import pytest

import auditor
from tests.end_to_end.project import GREEN, RED, colour_model


def test_a_mapping_in_and_rows_and_a_report_out(project, monkeypatch):
    data = project.grouped([("-ant", RED, "day")] * 12 + [("bee", GREEN, "dusk")] * 12)
    model = colour_model() | {"classes": np.array(["-ant", "bee"]), "arguments": {"outputs": 2}}
    spec = {"version": 1, "system": {"name": "<Sorter>"}, "model": model, "data": data}
    monkeypatch.chdir(project.folder)
    bundle = auditor.run_audit(spec | {"analyses": ["groups"]}, "bundle")
    rows = bundle.image_rows()
    assert [row["label"] for row in rows] == ["-ant"] * 12 + ["bee"] * 12
    assert all(row["score_-ant"] + row["score_bee"] == pytest.approx(1) for row in rows)
    frame = bundle._repr_html_()
    assert frame.count("<") == 2
    assert "<h1>&lt;Sorter&gt;</h1>" in html.unescape(frame)
    shutil.rmtree(bundle.path / "evidence")
    with pytest.raises(auditor.InputError, match="no annex"):
        bundle.image_rows()


@pytest.mark.parametrize(
    ("spec", "message"),
    [({"modle": {}}, "the spec.*Did you mean 'model'"), ({"model": {"a", "b"}}, "type set")],
)
def test_a_slip_in_a_mapping_is_named(spec, message):
    with pytest.raises(auditor.InputError, match=message):
        auditor.load_spec({"version": 1} | spec)
