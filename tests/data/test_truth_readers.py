import json
import subprocess
import sys

from auditor.data.listing import Entry, Listing, Truth
from auditor.data.loading import load_data
from auditor.data.truth import TruthReader
from auditor.spec.loading import load_spec

HEAD = "version: 1\nsystem: {name: Test}\n"


class Counts(TruthReader):
    """Reads a format that is neither a folder nor a table."""

    def listings(self, sources):
        def entries(file):
            for name, counts in json.loads(file.read_text()).items():
                yield Entry(file.with_name(name), name, "", truth=Truth(tuple(counts), str(counts)))

        return [Listing(file, [*entries(file)]) for file in sources.values()]


def test_a_task_can_bring_its_own_format(picture, write):
    for name in "abc":
        picture(f"{name}.png")
    write("audit.json", '{"a.png": [2, 0], "b.png": [0, 3], "c.png": [1, 1], "d.png": [4, 0]}')
    write("train.json", '{"c.png": [1, 1]}')
    keys = "model: {kind: timm}\ndata: {audit: audit.json, train: train.json}\n"
    data = load_data(Counts(load_spec(write("audit.yaml", HEAD + keys)), ["cat", "dog"]))
    labels = dict(zip(data.audit.names, data.audit.labels.tolist(), strict=True))
    assert labels == {"a.png": [2, 0], "b.png": [0, 3]}
    assert [(lost.label, lost.overlapping) for lost in data.lost] == [
        ((4, 0), False),
        ((1, 1), True),
    ]


def test_multi_label_data_is_checked_without_torch(picture, write, tmp_path):
    picture("a.png")
    write("t.csv", "path,cat,dog\na.png,1,1\n")
    model = "model: {kind: timm, task: multi-label, classes: [cat, dog]}\n"
    write("audit.yaml", HEAD + model + "data: {audit: t.csv}\n")
    script = (
        "import sys; from auditor import load_spec;"
        "from auditor.tasks.early_checks import check_without_model;"
        "check_without_model(load_spec('audit.yaml'));"
        "print(sorted({'torch', 'scipy'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"[]"
