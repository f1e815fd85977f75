"""A summary in GitHub-flavoured Markdown, for a job's page or a pull request."""

import re
from collections.abc import Iterable, Sequence
from itertools import accumulate

from auditor.policy.judgement import Judgement
from auditor.policy.questions import open_questions
from auditor.record.base import Estimate
from auditor.record.phrases import Unit, amount, counted, limit_text, quoted
from auditor.record.rules import SEVERITY
from auditor.record.schema import Record
from auditor.record.tasks import problems_of, task_words
from auditor.report.boxes import Detector, detector_of, per_image, short
from auditor.report.diff import Changes
from auditor.report.exports import phrases
from auditor.report.misses import page_one_misses
from auditor.report.robustness import robustness_series
from auditor.report.states import word
from auditor.report.summary import worse_off
from auditor.report.tables import class_rows
from auditor.report.wording import DISCLAIMER, interval, upper_first

# GitHub drops a job summary of over 1 MiB without a word, so each section is bounded.
_MOST_ROWS = 30
_MOST_INSTRUCTIONS = 60
_MOST_BYTES = 100_000
_HOW_TO_READ = (
    "Brackets hold a 95% interval, the range in which the true figure plausibly lies. Points are "
    "differences between percentages: from 60% to 80% is 20 points."
)
_FINDINGS = (
    "A finding is something in the images that is linked to the model's answers. A reviewer "
    "decides whether it is a bias. The decision on a main finding also covers its related findings."
)
_GROUPS = (
    "Recall is the share of a class that the model gets right. A gap is the difference in recall "
    "between the best and the worst group, within one class."
)
_SOURCES = {
    "labelled": "the provider's labels",
    "model-labelled": "a helper model (model-labelled)",
    "corrected": "a helper model, corrected with labels that a person checked",
}
_CLASSES = (
    "Recall is the share of a class's images that the model gets right. Specificity is the share "
    "of the other images that it does not give that class. Precision, or positive predictive value "
    "(PPV), is how often the model is right when it gives the class. Negative predictive value "
    "(NPV) is how often it is right when it does not. F1 combines recall and precision. AUC says "
    "how well the model's scores separate the class from the rest, where 50% is chance. For all of "
    "these, 100% is perfect. Calibration error is how far the model's stated probabilities are "
    "from what really happens, and 0 is perfect."
)
_MARKUP = re.compile(
    r"[\\`*_\[\]<>|~&#$!]|:(?=\S)|(?<=www)\.|^[-+=]|(?:(?<=^\d)|(?<=^\d\d))[.)](?= )", re.IGNORECASE
)


def to_markdown(record: Record, names: phrases.Names, *, signed: bool, rejected: str = "") -> str:
    state = "This summary does not check the bundle's signatures; `auditor gate --trust` does."
    rules = sorted(record.rules, key=lambda rule: -SEVERITY[rule.status])
    judgement, task = Judgement(record), task_words(record.model)
    scope = " before the decisions carried over" if judgement.carried else ""
    overview = task.overview.format(
        outputs=counted(len(record.model.classes), task.output, task.outputs),
        images=counted(record.performance.n, "image"),
        accuracy=escape(_figure(record.performance.accuracy)),
    )
    if detector := detector_of(record):
        overview += f" {escape(detector.overview)}"
    result = "rejected" if rejected else word(record.verdict) + scope
    blocks = [
        f"# Audit of {escape(record.system.title)}: {result}",
        *([f"**Signed and {escape(rejected)}**"] if rejected else []),
        f"{phrases.verdict(record)} {state if signed else 'Draft: nobody has signed it.'}",
        f"{overview} {_HOW_TO_READ}",
        *_list("Misses and false alarms", [row.sentence for row in page_one_misses(record)]),
        *_list("From reviewers", phrases.reviewed(judgement, names)),
        *_table(
            "Rules",
            ("Rule", "Result", "What the audit found", "Next step"),
            [(r.id, word(r.status), r.sentence, phrases.next_step(judgement, r)) for r in rules],
        ),
        *_table(
            "Open findings" + scope,
            ("Finding", "Name", "What was measured", "Status", "Effect", "Advice", "Related to"),
            [
                (
                    f.id,
                    f.title,
                    f.sentence,
                    word(f.status),
                    _figure(f.effect, "points"),
                    word(f.advice) if f.advice else "",
                    "" if f is first else first.id,
                )
                for first, parts in open_questions(record, judgement.carried)
                for f in (first, *parts)
            ],
            _FINDINGS,
        ),
        *(_boxes(detector) if detector else _classes(record)),
        *_table(
            "Groups",
            ("Groups by", "Sorted by", "Largest gap in recall", "Lowest recall"),
            [
                (a.name, _SOURCES[a.source], _figure(a.worst_gap, "points"), _figure(a.worst_group))
                for a in record.attributes
            ],
            f"{_GROUPS} {escape(worse_off(record))}".strip(),
        ),
        *_instructions(record, detector),
        *_list("What this audit could not see", phrases.limits(record)),
        f"The model's fingerprint (SHA-256 of its weights): {escape(record.model.weights_digest)}",
        DISCLAIMER,
    ]
    return "\n\n".join(blocks) + "\n"


def _instructions(record: Record, detector: Detector | None) -> list[str]:
    """The largest falls come first, so that a long list loses only the smallest."""
    measured = (
        [("", detector.with_robustness)]
        if detector
        else [(p.name, p.measurements) for p in problems_of(record)]
    )
    each = [(label, series) for label, own in measured for series in robustness_series(own)]
    each.sort(key=lambda pair: -pair[1].largest_fall)
    lines = []
    for label, series in each:
        title = upper_first(series.title) + (f", for the label {quoted(label)}" if label else "")
        lines.append(f"- **{escape(title)}.** {escape(series.sentence)}")
    key = (
        "Each line says how recall changes when the images are changed in one way. The largest "
        "fall comes first. Recall is the share of a class that the model gets right. The lines "
        "cover only the classes that had images to change. This is not a security test."
    )
    return _section("For the instructions for use", lines, key, most=_MOST_INSTRUCTIONS)


def _classes(record: Record) -> list[str]:
    def header(*rates: str) -> tuple[str, ...]:
        return "Class", "Share of the images", *rates, "F1", "AUC", "Calibration error"

    each = [problem.measurements.performance for problem in problems_of(record)]
    images = {row.class_: own.n for own in each for row in own.classes}
    rows, performance = [], record.performance
    for row in class_rows(performance, len(performance.classes)).shown:
        rates = row.recall, row.specificity, row.precision, row.npv, row.f1, row.auc
        cells = [*map(_measure, rates), _measure(row.calibration_error, "points")]
        rows.append((row.class_, amount(row.n / images[row.class_]), *cells))
    decision = record.model.decision
    others = [row for row in rows if decision and row[0] != decision.positive]
    clinical = header("Sensitivity (recall)", "Specificity", "PPV (precision)", "NPV")
    plain = header("Recall", "Others not given this class", "Precision", "Rightly ruled out")
    blocks = _table("Classes", clinical, [row for row in rows if row not in others], _CLASSES)
    blocks += _table("Other classes", plain, others, "The columns mean the same as above.")
    if confidence := performance.confidence_error:
        blocks.append(
            "For the class that the model chooses for each image, the calibration error is "
            f"{_measure(confidence, 'points')}."
        )
    return blocks


def _boxes(detector: Detector) -> list[str]:
    header = "Class", "Objects", "Threshold", "Recall", "Precision", "False boxes per image", "AP"
    rows = [
        (
            own.name + " (too few images)" * own.objects.is_too_small,
            counted(own.row.n),
            f"{own.errors.threshold:g}",
            *(_measure(short(rate)) for rate in (own.row.recall, own.row.precision)),
            "{} ({})".format(*per_image(own.errors.false_boxes.per_image)),
            _measure(own.row.average_precision and short(own.row.average_precision)),
        )
        for own in detector.classes
    ]
    overlap = limit_text(detector.record.data.iou or 0)
    key = (
        "The model draws a box around each object that it detects. A box counts only if the "
        "model's confidence in it reaches the threshold. It finds a true object of its class if "
        f"the two overlap by at least {overlap}. A box that finds no object is false. "
        "Recall is the share of objects that the model finds, and precision is the share of its "
        "boxes that are right. "
        "Average precision (AP) combines both in one score, where 100% is perfect."
    )
    return _table("Classes", header, rows, key)


def changes_to_markdown(old: Record, new: Record, changes: Changes) -> str:
    blocks = [f"# From {escape(old.system.title)} to {escape(new.system.title)}"]
    blocks += [block for heading, lines in changes.items() for block in _list(heading, lines)]
    return "\n\n".join(blocks if changes else [*blocks, "No differences."]) + "\n"


def escape(text: str) -> str:
    """Keep text on one line, and from becoming markup, a link or a mention."""
    line = re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()
    return _MARKUP.sub(r"\\\g<0>", line).replace("@", "@\N{WORD JOINER}")


def _figure(estimate: Estimate, unit: Unit = "percent") -> str:
    ends = interval(estimate, unit)
    return amount(estimate.value, unit) + (f" ({ends})" if ends else "")


def _measure(estimate: Estimate | None, unit: Unit = "percent") -> str:
    return _figure(estimate, unit) if estimate and estimate.value is not None else "not assessed"


def _table(
    heading: str, header: Sequence[str], rows: Sequence[Sequence[str]], key: str = ""
) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    top = [line(header), line("---" for _ in header)]
    return _section(heading, [line(map(escape, row)) for row in rows], key, top=top)


def _list(heading: str, items: Sequence[str]) -> list[str]:
    return _section(heading, [f"- {escape(item)}" for item in items])


def _section(
    heading: str,
    lines: list[str],
    key: str = "",
    *,
    top: Sequence[str] = (),
    most: int = _MOST_ROWS,
) -> list[str]:
    """Whole lines are left out, so that no sentence is cut. `key` says how to read them."""
    sizes = accumulate(len(line.encode(errors="replace")) for line in lines[:most])
    shown = lines[: sum(size <= _MOST_BYTES for size in sizes)]
    blocks = [f"## {heading}", key, "\n".join([*top, *shown])]
    if left := len(lines) - len(shown):
        blocks.append(f"This summary leaves out {left:,} more, to stay short.")
    return [*filter(None, blocks)] if lines else []
