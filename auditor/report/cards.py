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
    amount,
    counted,
    listing,
    names,
    plural_of,
    quoted,
)
from auditor.record.schema import Record
from auditor.report.failures import failure_of, pictured
from auditor.report.findings import called, is_about_the_box, side_titles, sorted_by
from auditor.report.wording import in_points, percent, sentence

_NAMED_BY = {
    "metadata": "The name is from the metadata. The model sees only pixels, so it can only "
    "follow something that shows in them.",
    "measure": "The name says what was measured in the pixels, and not what caused it.",
    "word": "An image-text model sees it in one set of images and not in the other. No person has "
    "checked that name, so compare the pictures.",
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
    fair: str = "sign"
    """What it is, if it is no flaw."""


def card(finding: Finding, record: Record) -> Card:
    holds = any(finding.id in rule.findings for rule in record.rules)
    if_unsure = (
        "Do not call it legitimate. Ask someone who knows such images, or ask for an "
        "audit on images from another source. Until then, leave it undecided"
        f"{', which holds the release,' if holds else ''} or accept the risk until a set date."
    )
    if failure := failure_of(finding, record):
        cases = plural_of(failure.case)
        name = "" if is_about_the_box(finding) else _name(finding, cases)
        return Card(
            gist="",
            what=[*filter(None, (f"{failure.where} {name}".strip(), _guesses(finding)))],
            groups=_groups(finding, record, cases),
            harm=failure.harm,
            learned=["That is unknown: the audit does not look for it in a detector's training."],
            remedy=failure.remedy,
            how_to_tell=failure.how_to_tell,
            if_unsure=if_unsure,
            fair="limit",
        )
    return Card(
        gist=gist(finding),
        what=[*filter(None, (_name(finding), _guesses(finding)))],
        groups=_groups(finding, record),
        harm=_harm(finding),
        learned=[*filter(None, (_training(finding, record), _excess(finding)))],
        remedy=[*_remedy(finding, record)],
        how_to_tell="" if finding.advice == "shortcut" else _how_to_tell(finding),
        if_unsure=if_unsure,
    )


def gist(finding: Finding) -> str:
    if finding.may_be_source:
        return (
            f"It sets the whole class {quoted(finding.class_)} apart, so the classes may come from "
            "different sources. The model may have learned the source, and not the class."
        )
    match finding.advice:
        case "shortcut":
            return (
                "The evidence points to a shortcut: the model's answers go with this more than the "
                "true labels do."
            )
        case "follows the labels":
            return (
                "The true labels go with this too, but that does not clear it. It is either a flaw "
                "that the audit images share with the training images, or a fair sign of "
                f"{quoted(finding.class_)}. The figures cannot tell which."
            )
        case "unclear":
            return "The figures neither show that this is a shortcut nor rule it out."
    return ""


def how_chosen(finding: Finding, pictures: FindingEvidence) -> str:
    if not (pictures.clearest or pictures.paired):
        return ""
    sides = pictures.with_concept, pictures.without_concept
    case = next((one.case for side in sides for one in side), "image")
    which = f"the clearest {plural_of(case)} at each end"
    if pictures.paired:
        which = "typical images, in pairs that are alike in other ways"
    elif sorted_by(finding) == "metadata":
        which = "examples from each side"
    if case != "image":
        return (
            f"These are {which}. A white frame lies around each {case}. Whether it is "
            f"{FAILED[case]} did not steer the choice."
        )
    classes = "Both sides show the same true classes, in the same order."
    if any(a.label != b.label for a, b in zip(*sides, strict=False)):
        classes = "It goes with the class, so the sides show different classes."
    return f"These are {which}. {classes} The model's answers did not steer the choice."


def _name(finding: Finding, cases: str = "images") -> str:
    said = [_NAMED_BY[finding.named_by]] if finding.named_by else []
    if finding.withheld:
        said = [
            "Its name is withheld, because it names a protected trait or an emotion. Its effect "
            "counts all the same."
        ]
    elif finding.unnamed:
        said = [
            "It has no checked name. A person who knows such images may see in the pictures what "
            "sets them apart, and can name it in the review."
        ]
    if others := finding.words[1:]:
        kind = f"checked names for the same {cases}" if finding.named_by else "words for it"
        said.append(f"Other {kind}: {listing(others, 12)}.")
    if finding.contrast:
        said.append(
            f"{cases.capitalize()} without it are best described as {quoted(finding.contrast)}."
        )
    if finding.halves:
        said.append("It is a matter of degree, so each class was cut into two halves.")
    # Before findings had advice, the sides of a class confound were the true classes.
    if sorted_by(finding) == "model" and (finding.comparisons or finding.advice):
        said.append(f"The two sides are model-labelled, so some {cases} may be on the wrong one.")
    return " ".join(said)


def _guesses(finding: Finding) -> str:
    if not finding.guesses:
        return ""
    return (
        f"Guesses that failed the check: {names(finding.guesses, most=12)}. They are not names, "
        "and the images may show nothing of the kind."
    )


def _groups(finding: Finding, record: Record, cases: str = "images") -> list[str]:
    said, having = [], side_titles(finding)["with"]
    own = [name for name in record.declared_attributes if finding.is_about(name)]
    if own and sorted_by(finding) == "metadata":
        said.append(f"It is itself a difference between the declared groups of {quoted(own[0])}.")
    for link in (link for link in finding.goes_with if link.attribute not in own):
        said.append(
            f"It goes with the group {quoted(link.group)} of {quoted(link.attribute)}"
            f"{' (model-labelled)' * link.model_labelled}: {percent(link.share)} of that group's "
            f"{cases} are ones {having}, against {percent(link.others)} in the other groups."
        )
    # Groups are compared within classes, where a tie hardly varies.
    if finding.advice and record.declared_attributes and not (said or finding.tie):
        return ["It was not shown to go with any declared group."]
    return said


def _harm(finding: Finding) -> list[str]:
    """By named class where the record has that, and else from the two comparisons."""
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    errors: list[tuple[float, str]] = []

    def tell(is_own: bool, whose: str, *sides: tuple[float, int | None, str]) -> None:
        wrong = [(1 - rate if is_own else rate, n, title) for rate, n, title in sides]
        (most, n, worse), (least, m, better) = sorted(wrong, key=lambda side: -side[0])
        verb = "misses" if is_own else f"wrongly says {answer} for"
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
        return [f"No rates can be given, which does not show that nobody is hurt. {why}".strip()]
    if finding.other_classes:
        said.append(
            f"It also makes the model say {names(finding.other_classes, most=6)} more often."
        )
    if growth := finding.growth:
        said.append(
            "For the earlier audit's model, the largest such difference was "
            f"{amount(growth.before, 'points')}. The change since then is "
            f"{in_points(growth.change)}."
        )
    if finding.status == "inconclusive":
        said.append("These images do not settle how large the difference really is.")
    return said


def _training(finding: Finding, record: Record) -> str:
    skew, shares = finding.skew, _shares(finding)
    if skew is None:
        if shares:
            return (
                f"{shares} A learned shortcut usually goes with the class far more in training "
                "than in the audit images."
            )
        if record.data.train_digest is None:
            return "That is unknown, because the audit was given no training images."
        return "That is unknown, because it was not counted in the training images."
    if skew.answer == "yes":
        opening = "Probably" if finding.advice == "shortcut" else "It could have"
        answer = f"{opening}: the training images are skewed this way."
    elif skew.answer == "no":
        answer = (
            "Nothing shows that it did: no large skew this way was seen in the training images."
        )
    elif skew.difference.value is None:
        answer = f"That is unknown. {sentence(skew.difference.reason or 'No figure is given')}"
    else:
        answer = "That is unknown: the training images neither show a skew nor rule one out."
    said = [answer, shares]
    if skew.difference.value is not None:
        said.append(f"The skew in training is {in_points(skew.difference)}.")
        if skew.model_labelled:
            how = "measured on" if sorted_by(finding) == "pixels" else "model-labelled, from"
            said.append(f"The training figures are {how} a sample.")
    return " ".join(filter(None, said))


def _shares(finding: Finding) -> str:
    """How it goes with its class in training and in the audit. Empty without training images."""

    def span(shares: list[float | None]) -> str:
        known = [share for share in shares if share is not None]
        return " to ".join(dict.fromkeys(map(percent, (min(known), max(known))))) if known else ""

    own = [share for share in finding.shares if share.class_ == finding.class_]
    rest = [share for share in finding.shares if share.class_ != finding.class_]
    train = [span([share.train for share in shares]) for shares in (own, rest)]
    audit = [span([share.audit for share in shares]) for shares in (own, rest)]
    if not all(train):
        return ""
    about = "about"
    if finding.skew is None and sorted_by(finding) == "model":
        about = "a model-labelled"
    others = names([share.class_ for share in rest if share.train is not None])
    here = f" In the audit images it is {audit[0]} against {audit[1]}." if all(audit) else ""
    return (
        f"In training, {about} {train[0]} of the images of {quoted(finding.class_)} are ones "
        f"{side_titles(finding)['with']}, against {train[1]} of {others}.{here}"
    )


def _excess(finding: Finding) -> str:
    excess, rates = finding.excess, finding.amplification
    if excess is None:
        return ""
    if excess.value is None or rates is None:
        why = sentence(excess.reason) if excess.reason else ""
        return f"The model's answers are not compared with the true labels here. {why}".strip()
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    if (excess.low or 0) > 0:
        upshot = "So the model's answers go with it more than the true labels do"
    elif (excess.high or 0) < 0:
        upshot = "So the model's answers go with it less than the true labels do"
    else:
        upshot = "So the model's answers are not shown to go with it more than the true labels do"
    opening = "Here all the images are cut at one level, whatever their class. " * finding.halves
    if finding.tie and not finding.comparisons:
        opening = "These counts cover the two classes that it sets apart. "
    return opening + (
        f"Of the {counted(rates.n_with, 'audit image')} {having}, {percent(rates.true_with)} are "
        f"truly {answer}, and the model calls {percent(rates.said_with)} of them {answer}. Of the "
        f"{rates.n_without:,} {lacking}, {percent(rates.true_without)} are truly {answer}, and "
        f"the model calls {percent(rates.said_without)} of them that. {upshot}: the excess is "
        f"{in_points(excess)}."
    )


def _how_to_tell(finding: Finding) -> str:
    answer = quoted(finding.class_)
    return (
        "Look at the pictures, and ask whether an expert would give this as a reason to say "
        f"{answer}, wherever the image came from. If so, it may be a fair sign. If it is only "
        "about who is shown, the background, the device or how the file was made, it is a flaw. "
        "A stronger test is an audit on images from another source: there a flaw no longer goes "
        f"with {answer}, and shows as mistakes."
    )


def _remedy(finding: Finding, record: Record) -> Iterator[str]:
    if finding.may_be_source:
        # An older record's `collect` asks for images of the very size that gave the source away.
        yield f"{SAME_SOURCES} Then train and audit on those."
        return
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    others = [row.true_class for row in finding.rates if row.true_class != finding.class_]
    said = [
        f"{'Add' if finding.advice == 'shortcut' else 'If it is a flaw, add'} training images that "
        f"go against it: images of {answer} {lacking}, and images of "
        f"{names(others) or 'other classes'} {having}."
    ]
    if finding.tie:
        said.append("They may have to come from other sources, as it sets the class apart.")
    elif finding.skew and finding.skew.answer == "no":
        said.append(
            "Look for them in other sources: with no large skew to undo, `auditor mitigate` may "
            "not help."
        )
    elif finding.recognisable and not finding.withheld:
        needs = "" if record.data.train_digest else ", once the spec names them in `data.train`"
        said.append(
            "Or have an engineer try `auditor mitigate`, which retrains a PyTorch model against it "
            f"on the present training images{needs}."
        )
    yield " ".join([*said, "Then audit the new model."])
    if finding.collect:
        yield f"This audit could not settle it. {finding.collect}"


CARD_FILTERS = {
    "called": called,
    "sides": side_titles,
    "card": card,
    "how_chosen": how_chosen,
    "failure": failure_of,
    "pictured": pictured,
}
