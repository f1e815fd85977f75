"""Everything that the templates see."""

from typing import Any

from auditor.policy.judgement import Judgement
from auditor.policy.questions import open_questions, questions
from auditor.record.bundle import Bundle
from auditor.record.digests import digest_bytes
from auditor.record.evidence import MARK_STYLES, Evidence
from auditor.record.naming import WITHHELD
from auditor.record.performance import FEWEST_IMAGES
from auditor.record.tasks import problems_of, task_words
from auditor.report import evidence_map, reasons, summary, tables
from auditor.report.boxes import ERROR_NAMES, detector_of
from auditor.report.gallery import choose_pictures
from auditor.report.misses import page_one_misses
from auditor.report.output_limits import OutputLimits, excerpt
from auditor.report.signoff_block import SignOff
from auditor.report.wording import DISCLAIMER
from auditor.spec.settings import ANALYSES

_PROBLEMS_SHARE = 0.3


def build_context(
    bundle: Bundle,
    judgement: Judgement,
    edition: OutputLimits,
    signoff: SignOff,
    frameworks: list[evidence_map.Framework],
) -> dict[str, Any]:
    """An edition without the annex is given nothing from it, so no template can leak it."""
    record, annex = bundle.record, bundle.evidence if edition.annex else None
    task, detector = task_words(record.model), detector_of(record)
    if detector and annex:
        annex = detector.with_changed_pictures(annex)
    standings = summary.standings(record, signoff)
    shared = {
        "record_digest": digest_bytes(bundle.record_bytes),
        "edition": edition,
        "signoff": signoff,
        "given_names": bundle.names(),
        "unverified": bundle.signed and not signoff.signers,
        "withheld": WITHHELD,
        "disclaimer": DISCLAIMER,
        "analysis_names": ANALYSES,
        "task": task,
        "detector": detector,
        "error_names": ERROR_NAMES,
        "mark_styles": MARK_STYLES,
        "fewest_images": FEWEST_IMAGES,
        "lead": reasons.lead(judgement, signoff, frozen=bundle.signed),
        "standings": standings,
        "tally": summary.tally(standings),
        "misses": page_one_misses(record),
        "after_decisions": summary.after_decisions(judgement, signoff),
        "next_steps": summary.next_steps(judgement, signoff, frozen=bundle.signed),
        "blind_spots": summary.blind_spots(record),
        "worse_off": summary.worse_off(record),
        "source_warning": summary.source_warning(record),
        "open_questions": open_questions(record, signoff.decisions),
        "page_one_warnings": summary.page_one_warnings(record),
        "awaiting": summary.awaiting_decision(record, signoff),
    }
    context: dict[str, Any] = shared | _results(bundle, judgement, signoff, annex, edition)
    context["problems"] = problems = {}
    held = evidence_map.holdings(record, signoff, pictures=context["gallery"].shown > 0)
    for problem in problems_of(record):
        held |= evidence_map.holdings(problem.measurements, signoff, pictures=False)
    # A task with sections of its own shows all its problems at once.
    for name, own in ({"": judgement} if task.folder else judgement.problems).items():
        problems[name] = context
        if own is not judgement:
            share = _PROBLEMS_SHARE / len(judgement.problems)
            own_annex = annex and annex.of_label(name)
            problems[name] = shared | _results(bundle, own, signoff, own_annex, edition, share)
    context["frameworks"] = [
        (framework, [evidence_map.rate(each, held, task.figures) for each in framework.provisions])
        for framework in frameworks
    ]
    return context


def _results(
    bundle: Bundle,
    judgement: Judgement,
    signoff: SignOff,
    annex: Evidence | None,
    edition: OutputLimits,
    share: float = 1,
) -> dict[str, Any]:
    """Those of the whole record, or of one problem with its `share` of the room for pictures."""
    record = judgement.record
    findings, numbers = tables.ordered_findings(record), tables.finding_numbers(record)
    place = {id_: at for at, id_ in enumerate(numbers)}
    findings.sort(key=lambda finding: place[finding.id])
    parts_of = {each.finding.id: each.parts for each in questions(record, signoff.decisions)}
    cards = [f for f in findings if f.status != "cleared" and f.id in parts_of][: edition.findings]
    on_cards = [finding.id for first in cards for finding in (first, *parts_of[first.id])]
    # A reviewer decides on these, so no limit on length leaves them or their pictures out.
    held = {id_ for rule in record.rules for id_ in rule.findings}
    others = [finding for finding in findings if finding.id not in on_cards]
    to_decide = [finding for finding in others if finding.is_open or finding.id in held]
    settled = [finding for finding in others if not (finding.is_open or finding.id in held)]
    namings = tables.ordered_namings(record, edition.classes)
    charted = {naming.name: naming for naming in namings[: edition.classes]}
    # Bias maps can run without keywords, so a class can have pictures and no words.
    pictured = [name for name in (annex.classes if annex else ()) if name not in charted]
    classes = [*charted, *pictured][: edition.classes]
    is_whole = record is bundle.record  # Findings and classes are shown once, for all problems.
    gallery = choose_pictures(
        bundle if annex else None,
        findings=on_cards if is_whole else [],
        further=[finding.id for finding in to_decide] if is_whole else [],
        classes=classes if is_whole else [],
        most=edition.pictures,
        exemplars=edition.exemplars,
        scenes=edition.scenes if is_whole else 0,
        annex=annex,
        share=share,
    )
    return {
        "record": record,
        "annex": annex,
        "gallery": gallery,
        "rules": tables.rule_rows(record),
        "recounts": [
            (again, tables.recount_rows(record, again, results))
            for again, results in judgement.recounts
        ],
        "findings": findings,
        "finding_by_id": {finding.id: finding for finding in findings},
        "finding_numbers": numbers,
        "cards": cards,
        "parts_of": parts_of,
        "on_cards": on_cards,
        "interventions": {tried.finding: tried for tried in record.interventions},
        "other_findings": excerpt(settled, edition.rows),
        "to_decide": to_decide,
        "classes": [(name, charted.get(name)) for name in classes],
        "other_namings": excerpt(namings[edition.classes :], edition.rows),
        "class_rows": tables.class_rows(record.performance, edition.rows),
        "matrix": tables.confusion_matrix(record.performance),
        "mistakes": tables.commonest_mistakes(record.performance),
        "widest_gap": tables.widest_gap(record),
        "unjudged": [attribute.name for attribute in tables.unjudged_crossings(record)],
        "group_cells": {
            attribute.name: tables.cells_by_class(attribute, min(edition.rows, 120))
            for attribute in record.attributes
        },
    }
