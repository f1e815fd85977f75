"""A finding's card: four answers, for a reviewer who reads no code. `card.html` lays them out.

An older record lacks most figures, and any figure may be withheld. So each sentence rests only on
the fields that it reads.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from auditor.record.evidence import FindingEvidence
from auditor.record.findings import Finding
from auditor.record.phrases import (
    FAILED,
    SAME_SOURCES,
    UNSETTLED,
    amount,
    counted,
    names,
    percent,
    plural_of,
    quoted,
)
from auditor.record.schema import Record
from auditor.report.failures import failure_of, pictured
from auditor.report.findings import is_about_the_box, side_titles, sorted_by
from auditor.report.learned import learned
from auditor.report.wording import in_points, sentence

_NAMED_BY = {
    "metadata": "The name {0} comes from the metadata, the facts that are recorded about each "
    "image. The model never sees those, so it must be reacting to something visible that comes "
    "with them, if the difference is real.",
    "label": "The name {0} comes from another label in the data. The audit compared the images "
    "that truly have that other label with those that do not.",
    "measure": "The name {0} describes a measurement of the pixels. It does not say what made the "
    "images that way.",
    "word": "The name {0} comes from an image-text model, a helper that the audit uses to match "
    "images with words. No person has checked the name, so compare the pictures.",
}


@dataclass(frozen=True)
class Card:
    """Each list holds paragraphs."""

    gist: str
    """What the evidence points to. Empty where the record does not say."""
    what: list[str]
    groups: list[str]
    harm: list[str]
    """The largest difference first."""
    learned: list[str]
    remedy: list[str]
    how_to_tell: str
    if_unsure: str


def card(finding: Finding, record: Record) -> Card:
    holds = any(finding.id in rule.findings for rule in record.rules)
    if_unsure = (
        "Do not call it a legitimate feature. Ask someone who knows such images, or ask for an "
        "audit on images from another source. Until then, leave the finding undecided"
        f"{', which holds the release,' if holds else ''} or accept the risk until a set date."
    )
    if failure := failure_of(finding, record):
        cases = plural_of(failure.case)
        name = "" if is_about_the_box(finding) else _name(finding, record, cases)
        return Card(
            gist="",
            what=[*filter(None, (f"{failure.where} {name}".strip(), _guesses(finding)))],
            groups=_groups(finding, record, cases),
            harm=failure.harm,
            learned=["That is unknown. The audit does not search a detector's training images."],
            remedy=failure.remedy,
            how_to_tell=failure.how_to_tell,
            if_unsure=if_unsure,
        )
    return Card(
        gist=gist(finding),
        what=[*filter(None, (_name(finding, record), _guesses(finding)))],
        groups=_groups(finding, record),
        harm=_harm(finding),
        learned=learned(finding, record),
        remedy=[*_remedy(finding, record)],
        how_to_tell="" if finding.advice == "shortcut" else _how_to_tell(finding),
        if_unsure=if_unsure,
    )


def in_brief(finding: Finding, record: Record) -> str:
    """One statement for page one: with counts and a named class where the figures are firm."""
    is_firm = finding.status == "confirmed" or finding.advice == "shortcut"
    if finding.rates and is_firm and not failure_of(finding, record):
        doubt = f" {UNSETTLED}" * (finding.status == "inconclusive")
        return _harm(finding)[0] + doubt
    return finding.sentence


def gist(finding: Finding) -> str:
    if finding.may_be_source:
        return (
            f"It separates the whole class {quoted(finding.class_)} from another, so the classes "
            "may come from different sources, such as two cameras. The model may have learned to "
            "recognise the source, and not the class."
        )
    answer = quoted(finding.class_)
    match finding.advice:
        case "shortcut":
            return (
                f"The evidence points to a shortcut. This is linked to the model's answer {answer} "
                "more strongly than the true classes justify."
            )
        case "follows the labels":
            return (
                f"Such images really are {answer} more often, but that does not settle it. It may "
                "be a bias that the audit images share with the training images, or it may be a "
                "legitimate feature. The figures cannot tell which, so judge by the pictures."
            )
        case "unclear":
            return (
                "The figures cannot tell whether this is a shortcut or a legitimate feature, so "
                "judge by the pictures."
            )
    return ""


def how_chosen(finding: Finding, pictures: FindingEvidence) -> str:
    if not (pictures.clearest or pictures.paired):
        return ""
    sides = pictures.with_concept, pictures.without_concept
    case = next((one.case for side in sides for one in side), "image")
    which = f"the clearest {plural_of(case)} of each set"
    if pictures.paired:
        which = "typical images, in pairs that are alike in other ways"
    elif sorted_by(finding) == "metadata":
        which = "examples from each set"
    if case != "image":
        return (
            f"These are {which}. A white frame lies around each {case}. They were chosen "
            f"without regard to whether they are {FAILED[case]}."
        )
    classes = "Both sets show the same true classes, in the same order."
    if any(a.label != b.label for a, b in zip(*sides, strict=False)):
        classes = "The sets show different classes, because one class has it far more often."
    return f"These are {which}. {classes} They were chosen without regard to the model's answers."


def _name(finding: Finding, record: Record, cases: str = "images") -> str:
    is_label = record.model.task == "multi-label" and any(map(finding.is_about, record.labels))
    origin = "label" if is_label else finding.named_by
    said = [_NAMED_BY[origin].format(quoted(finding.thing))] if origin else []
    if finding.withheld:
        said = [
            "The name is withheld, because it is a protected trait or an emotion. The finding "
            "counts like any other."
        ]
    elif finding.unnamed:
        said = [
            f"These {cases} have something in common, but the audit found no name for it. A person "
            "who knows such images may see what it is in the pictures. A reviewer can give it a "
            "name before signing."
        ]
    if others := finding.words[1:]:
        kind = f"names that fit the same {cases}" if finding.named_by else "words for it"
        said.append(f"Other {kind}: {names(others, most=12)}.")
    if finding.contrast:
        said.append(
            f"{cases.capitalize()} without it are best described as {quoted(finding.contrast)}."
        )
    if finding.halves:
        said.append(
            "It is a matter of degree, so the audit split each class into the half with more of "
            "it and the half with less."
        )
    # Before findings had advice, the sides of a class confound were the true classes.
    if sorted_by(finding) == "model" and (finding.comparisons or finding.advice):
        said.append(
            f"The two sets are model-labelled: another model sorted the {cases}, so some may be in "
            "the wrong set."
        )
    return " ".join(said)


def _guesses(finding: Finding) -> str:
    if not finding.guesses:
        return ""
    return (
        f"The audit also considered {names(finding.guesses, most=12)} as a name, but the fit was "
        "too poor. The images may show nothing of the kind."
    )


def _groups(finding: Finding, record: Record, cases: str = "images") -> list[str]:
    said, having = [], side_titles(finding)["with"]
    own = [name for name in record.declared_attributes if finding.is_about(name)]
    if own and sorted_by(finding) == "metadata":
        said.append(f"This finding is itself a difference between the groups of {quoted(own[0])}.")
    for link in (link for link in finding.goes_with if link.attribute not in own):
        said.append(
            f"It is linked to the group {quoted(link.group)} of {quoted(link.attribute)}"
            f"{' (model-labelled)' * link.model_labelled}: {percent(link.share)} of that group's "
            f"{cases} are ones {having}, against {percent(link.others)} in the other groups."
        )
    # Groups are compared within classes, where a tie hardly varies.
    if finding.advice and record.declared_attributes and not (said or finding.tie):
        return ["The audit could not show a link between it and any group that it compared."]
    return said


def _harm(finding: Finding) -> list[str]:
    """By named class where the record has that, and else from the two comparisons."""
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    errors: list[tuple[float, str]] = []

    def tell(is_own: bool, whose: str, *sides: tuple[float, int | None, str]) -> None:
        wrong = [(1 - rate if is_own else rate, n, title) for rate, n, title in sides]
        (most, n, worse), (least, m, better) = sorted(wrong, key=lambda side: -side[0])
        verb = "is wrong on" if is_own else f"wrongly says {answer} for"
        first = counted(n, "image") if n else "images"
        text = (
            f"The model {verb} {percent(most)} of the {first} of {whose} {worse}, against "
            f"{percent(least)} of {f'the {m:,}' if m else 'those'} {better}."
        )
        errors.append((most - least, text))

    for row in finding.rates:
        tell(
            row.true_class == finding.class_,
            quoted(row.true_class),
            (row.rate_with, row.n_with, having),
            (row.rate_without, row.n_without, lacking),
        )
    told = {"own" if row.true_class == finding.class_ else "others" for row in finding.rates}
    for each in finding.comparisons:
        if each.among in told or each.difference.value is None:
            continue
        if each.rate_with is not None and each.rate_without is not None:
            # These rates are weighted over classes, so they are no share of a count.
            sides = (each.rate_with, None, having), (each.rate_without, None, lacking)
            tell(each.among == "own", answer if each.among == "own" else "other classes", *sides)
    said = [text for _, text in sorted(errors, key=lambda error: -error[0])]
    if not said:
        reasons = [*(each.difference.reason for each in finding.comparisons), finding.effect.reason]
        why = next(map(sentence, filter(None, reasons)), "")
        return [f"No rates can be given, so the harm is unknown. {why}".strip()]
    if finding.other_classes:
        said.append(
            f"For such images, the model also says {names(finding.other_classes, most=6)} more "
            "often."
        )
    if growth := finding.growth:
        said.append(
            "For the earlier audit's model, the largest such difference was "
            f"{amount(growth.before, 'points')}. The change since then is "
            f"{in_points(growth.change)}."
        )
    if finding.status == "inconclusive":
        said.append(UNSETTLED)
    return said


def _how_to_tell(finding: Finding) -> str:
    answer = quoted(finding.class_)
    return (
        "Look at the pictures, and ask whether an expert would give this as a reason to say "
        f"{answer}, wherever the image came from. If so, it may be a legitimate feature. If it is "
        "only about who is shown, the background, the device or how the file was made, it is a "
        "bias. A stronger test is an audit on images from another source, where a bias usually "
        "shows up as mistakes."
    )


def _remedy(finding: Finding, record: Record) -> Iterator[str]:
    if finding.may_be_source:
        # An older record's `collect` asks for images of the very size that gave the source away.
        yield f"{SAME_SOURCES} Then train and audit on those."
        return
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    others = [row.true_class for row in finding.rates if row.true_class != finding.class_]
    said = [
        f"{'Add' if finding.advice == 'shortcut' else 'If it is a bias, add'} training images that "
        f"break the link: images of {answer} {lacking}, and images of "
        f"{names(others) or 'other classes'} {having}."
    ]
    if finding.tie:
        said.append("The present sources have almost none, so you may need other sources.")
    elif finding.skew and finding.skew.answer == "no":
        said.append(
            "The present training images do not explain the link, so look in other sources, and "
            "check whether another finding is the real cause. `auditor mitigate` may not help."
        )
    elif finding.recognisable and not finding.withheld:
        needs = "" if record.data.train_digest else ", once the settings name them in `data.train`"
        said.append(
            "Or have an engineer try `auditor mitigate`, which retrains a PyTorch model against it "
            f"on the present training images{needs}."
        )
    yield " ".join([*said, "Then audit the new model."])
    if finding.collect:
        yield finding.collect


CARD_FILTERS = {
    "sides": side_titles,
    "card": card,
    "in_brief": in_brief,
    "how_chosen": how_chosen,
    "failure": failure_of,
    "pictured": pictured,
}
