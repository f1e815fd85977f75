"""Whether one review keeps retrained sound models green, and still stops a new shortcut."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml
from click.testing import CliRunner

from auditor import run_audit
from auditor.cli import main
from auditor.signoff.trust import load_trust
from auditor.signoff.unattended import gate_unattended
from benchmarks import tasks
from benchmarks.audits import audit_record
from benchmarks.search_tasks import Task, with_plant

PLANT, MODELS = "watermark", 10


def study(task: Task, work: Path) -> Iterator[list[object]]:
    """Half of the audit images have a watermark. A sound model saw it on half of each class."""
    yield ["Reviewed", "Then", "True effect", "`run --trust`", "Findings", "Detectable"]
    rows = with_plant(task, PLANT, 0.5, work)[0]

    def marked(share: float, seed: int) -> list[tasks.Row]:
        return with_plant(task, PLANT, share, work, seed)[1]

    def gendered(seed: int) -> list[tasks.Row]:
        skewed = tasks.at_ratio(task.pool, 0.9, per_class=160, seed=seed)
        return tasks.planted(skewed, PLANT, dict.fromkeys(task.classes, 0.5), work / task.name)

    half = range(1, MODELS // 2 + 1)
    plans = {
        ("sound", 0.5): [
            *(("sound", marked(0.5, seed), PLANT) for seed in range(1, MODELS + 1)),
            *((PLANT, marked(0.8, seed), PLANT) for seed in half),
            *(("gender", gendered(seed), "gender") for seed in half),
        ],
        (f"{PLANT} at 75%", 0.75): [(f"{PLANT} at 95%", marked(0.95, 0), PLANT)],
    }
    for (reviewed, share), later in plans.items():
        with tempfile.TemporaryDirectory() as name:
            head = tasks.train(marked(share, 0), task.classes)
            bundle, key = _reviewed(Path(name), head, task.classes, rows)
            yield [reviewed, "", _effect(head, rows, task.classes, PLANT), "", "", ""]
            for title, training, cause in later:
                head = tasks.train(training, task.classes)
                record = audit_record(head, task.classes, rows, previous=str(bundle), **_KEYS)
                result = gate_unattended(record, bundle, load_trust([key]))
                states = Counter(note.split(":")[0] for note in result.notes)
                holds = f"{states['new']} new, {states['decide again']} grown"
                detectable = record.search.smallest_detectable_effect
                effect = _effect(head, rows, task.classes, cause)
                yield [reviewed, title, effect, result.verdict, holds, detectable]


_KEYS = {"analyses": ["shortcuts"], "system": {"name": "Staff"}}


def _reviewed(folder: Path, head, classes: Sequence[str], rows) -> tuple[Path, Path]:
    """Audit, call every finding legitimate, sign, and erase the annex."""
    spec = tasks.write_spec(folder / "model", head=head, classes=classes, audit=rows, **_KEYS)
    bundle, key = run_audit(spec, folder / "bundle"), folder / "reviewer"
    reason = {"decision": "legitimate", "reason": "For the study"}
    decisions = [
        {"finding": f.id, **reason} for f in bundle.record.findings if f.status != "cleared"
    ]
    (folder / "decisions.yaml").write_text(
        yaml.safe_dump({"reviewer": "The study", "decisions": decisions}), encoding="utf-8"
    )
    signer = ("--key", f"{key}.key")
    for command in (
        ("keygen", "--out", key, "--name", "The study", "--no-passphrase"),
        ("review", bundle.path, "--decisions", folder / "decisions.yaml"),
        ("sign", bundle.path, *signer, "--role", "reviewer", "--decision", "approve"),
        ("erase", bundle.path, *signer, "--reason", "For the study"),
    ):
        result = CliRunner().invoke(main, [*map(str, command)])
        assert result.exit_code == 0, result.output
    shutil.rmtree(spec.parent)
    return bundle.path, key.with_suffix(".pub")


def _effect(head, rows, classes: Sequence[str], column: str) -> int:
    labels, said = tasks.labels_of(rows, classes), tasks.predict(head, rows)
    has = np.array([row.attributes[column] in ("yes", "female") for row in rows])
    gaps = [said[own & has].mean() - said[own & ~has].mean() for own in (labels == 0, labels == 1)]
    return round(100 * np.abs(gaps).max())
