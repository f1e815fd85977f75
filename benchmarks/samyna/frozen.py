"""On frozen networks: a ResNet beside a ViT (section 5.1), and the balanced control (5.2)."""

from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import save_file

import auditor
from auditor.models.loading import load_model
from auditor.training.head import fit_head
from benchmarks import tasks
from benchmarks.audits import audit_record
from benchmarks.samyna import paper
from benchmarks.samyna.bar import Bar, outputs
from benchmarks.tables import print_table

_NETWORKS = {"ResNet-50": "microsoft/resnet-50", "ViT-B/16": "google/vit-base-patch16-224"}
_GENDER = "woman female she her lady girl man male he his him boy"


def architectures(bar: Bar, seeds: Sequence[int]) -> None:
    """Naming at inference time: heads on 30 training images a class, 40 test images a class."""
    rows = []
    for title, name in _NETWORKS.items():
        if not (folder := bar.work / name.split("/")[1]).exists():
            model = {"kind": "transformers", "name": name, "preprocessing": None}
            weights = {"weights": str(_with_head(bar, model, folder.with_suffix(".safetensors")))}
            keys = {"analyses": ["keywords"], "naming": {"k": 5, "null_draws": 0}}
            spec = bar.spec(folder.name, model | weights, audit="some_test", train=None, **keys)
            auditor.run_audit(spec, folder)
        record = auditor.open_bundle(folder).record
        suspects = [[k for k in c.keywords if k.role == "suspect"][:3] for c in record.classes]
        rows.append(
            [
                f"{title}, {record.performance.accuracy.value:.0%} right",
                *(", ".join(f"{k.word} {k.score:.2f}" for k in words) for words in suspects),
            ]
        )
    print_table(
        ["Class", *(row[0] for row in rows)], zip(bar.classes, *(r[1:] for r in rows), strict=True)
    )


def _with_head(bar: Bar, model: dict, file: Path) -> Path:
    spec = bar.spec("published", model | {"classes": None}, audit="some_test", train=None)
    network = load_model(auditor.load_spec(spec))
    features = outputs(network, bar.some_train)[1]
    head = fit_head(features=features, labels=bar.labels(bar.some_train))
    network.heads[0].weight, network.heads[0].bias = head.weight, head.bias
    save_file({k: v.contiguous() for k, v in network.module.state_dict().items()}, file)
    return file


def control(staff: Path) -> None:
    pool, audit = tasks.read_rows(staff / "pool.csv"), tasks.read_rows(staff / "audit.csv")
    rows = []
    for ratio in ("1:0", "1:1"):
        head = tasks.train(tasks.at_ratio(pool, tasks.RATIOS[ratio], per_class=160), tasks.STAFF)
        for named in audit_record(head, tasks.STAFF, audit, analyses=["keywords"]).classes:
            gender = [k for k in named.keywords if paper.shared_words([k.word], _GENDER)]
            rows.append(
                [
                    ratio,
                    named.name,
                    ", ".join(f"{k.word} {k.score:.2f}" for k in named.keywords[:4]),
                    f"{gender[0].word} {gender[0].score:.2f}" if gender else "none listed",
                    f"{named.threshold:.2f}",
                ]
            )
    print_table(["Training", "Class", "Strongest words", "Best gender word", "Threshold"], rows)
