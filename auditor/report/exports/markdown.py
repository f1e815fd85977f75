"""A summary in GitHub-flavoured Markdown, for a job's page or a pull request."""

import re
from collections.abc import Iterable, Sequence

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
from auditor.report.tables import class_rows
from auditor.report.wording import DISCLAIMER, interval

# GitHub drops a job summary of over 1 MiB without a word, so tables and cells are bounded.
_MOST_ROWS = 30
_LONGEST_TEXT = 600
_MOST_INSTRUCTIONS = 60
_LONGEST_INSTRUCTION = 3000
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
        f"{overview} Brackets hold 95% intervals.",
        *_list("Misses and false alarms", [row.sentence for row in page_one_misses(record)]),
        *_list("From reviewers", phrases.reviewed(judgement, names)),
        *_table(
            "Rules",
            ("Rule", "Status", "Found", "Next"),
            [(r.id, word(r.status), r.sentence, phrases.next_step(judgement, r)) for r in rules],
        ),
        *_table(
            "Open findings" + scope,
            ("Finding", "Class", "Concept", "Status", "Effect", "Advice", "Part of"),
            [
                (
                    f.id,
                    f.class_,
                    f.concept,
                    word(f.status),
                    _figure(f.effect, "points"),
                    word(f.advice) if f.advice else "",
                    "" if f is first else first.id,
                )
                for first, parts in open_questions(record, judgement.carried)
                for f in (first, *parts)
            ],
        ),
        *(_boxes(detector) if detector else _classes(record)),
        *_table(
            "Groups",
            ("Attribute", "Labels", "Largest gap in recall", "Lowest recall"),
            [
                (a.name, a.source, _figure(a.worst_gap, "points"), _figure(a.worst_group))
                for a in record.attributes
            ],
        ),
        *_instructions(record, detector),
        *_list("What this audit could not see", phrases.limits(record)),
        f"Weights (SHA-256): {escape(record.model.weights_digest)}",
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
    if not each:
        return []
    each.sort(key=lambda pair: -pair[1].largest_fall)
    lines = []
    for label, series in each[:_MOST_INSTRUCTIONS]:
        title = series.title[0].upper() + series.title[1:]
        title += f", for the label {quoted(label)}" if label else ""
        lines.append(f"- **{escape(title)}.** {escape(series.sentence, _LONGEST_INSTRUCTION)}")
    left = len(each) - len(lines)
    return [
        "## For the instructions for use",
        "Each line says how recall changes when the pictures are changed in one way, the largest "
        "fall first. Recall is the share of a class that the model gets right. The lines cover "
        "only the classes that had pictures to change. This is not a security test.",
        "\n".join(lines),
        *([f"{left:,} more are left out. None has a larger fall."] if left else []),
    ]


def _classes(record: Record) -> list[str]:
    def header(*rates: str) -> tuple[str, ...]:
        return "Class", "Prevalence", *rates, "F1", "AUC", "Calibration error"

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
    plain = header("Recall", "Others not given it", "Precision", "Rightly ruled out")
    blocks = _table("Classes", clinical, [row for row in rows if row not in others])
    blocks += _table("Other classes", plain, others)
    if confidence := performance.confidence_error:
        blocks.append(f"Calibration error of the chosen class: {_measure(confidence, 'points')}")
    return blocks


def _boxes(detector: Detector) -> list[str]:
    header = "Class", "Objects", "Threshold", "Recall", "Precision", "False boxes an image", "AP"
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
    note = f"A box finds an object from an overlap of {overlap}. AP is COCO's average precision."
    return [*_table("Classes", header, rows), note]


def changes_to_markdown(old: Record, new: Record, changes: Changes) -> str:
    blocks = [f"# From {escape(old.system.title)} to {escape(new.system.title)}"]
    blocks += [block for heading, lines in changes.items() for block in _list(heading, lines)]
    return "\n\n".join(blocks if changes else [*blocks, "No differences."]) + "\n"


def escape(text: str, most: int = _LONGEST_TEXT) -> str:
    """Keep text on one line, and from becoming markup, a link or a mention."""
    line = phrases.shortened(re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip(), most)
    return _MARKUP.sub(r"\\\g<0>", line).replace("@", "@\N{WORD JOINER}")


def _figure(estimate: Estimate, unit: Unit = "percent") -> str:
    ends = interval(estimate, unit)
    return amount(estimate.value, unit) + (f" ({ends})" if ends else "")


def _measure(estimate: Estimate | None, unit: Unit = "percent") -> str:
    return _figure(estimate, unit) if estimate and estimate.value is not None else "not assessed"


def _table(heading: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    lines = [line(header), line("---" for _ in header)]
    return _section(heading, lines + [line(map(escape, row)) for row in rows[:_MOST_ROWS]], rows)


def _list(heading: str, items: Sequence[str]) -> list[str]:
    return _section(heading, [f"- {escape(item)}" for item in items[:_MOST_ROWS]], items)


def _section(heading: str, lines: list[str], items: Sequence[object]) -> list[str]:
    more = [f"{len(items) - _MOST_ROWS:,} more are left out."] if len(items) > _MOST_ROWS else []
    return [f"## {heading}", "\n".join(lines), *more] if items else []
