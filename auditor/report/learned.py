"""A card's answer to "Did the model learn it from its training data?"."""

from auditor.record.base import Estimate
from auditor.record.findings import Finding
from auditor.record.phrases import (
    counted,
    names,
    percent,
    quoted,
)
from auditor.record.schema import Record
from auditor.report.findings import side_titles, sorted_by
from auditor.report.wording import in_points, sentence


def learned(finding: Finding, record: Record) -> list[str]:
    """In paragraphs."""
    has_figures = finding.shares or finding.amplification or finding.skew
    sets = (
        "The figures under this heading use two other sets. They are the halves of all the images "
        "together, and not of each class, so one set can hold most of a class."
    ) * bool(finding.halves and has_figures)
    return [*filter(None, (sets, _training(finding, record), _excess(finding)))]


def _training(finding: Finding, record: Record) -> str:
    skew, shares, name = finding.skew, _shares(finding), quoted(finding.class_)
    if skew is None:
        if shares:
            return (
                f"{shares} If the model learned a shortcut, that difference is usually far larger "
                "in the training images than in the audit images."
            )
        if record.data.train_digest is None:
            return "That is unknown, because the audit was given no training images."
        return "That is unknown, because the audit did not count it in the training images."
    if skew.answer == "yes":
        opening = "Probably" if finding.advice == "shortcut" else "It could have"
        answer = f"{opening}. In training, it is more common in {name} than in other classes."
    elif skew.answer == "no":
        answer = (
            "Nothing shows that it did. In training, the audit did not find it much more often in "
            f"{name} than in other classes."
        )
    elif skew.difference.value is None:
        answer = f"That is unknown. {sentence(skew.difference.reason or 'No figure is given')}"
    else:
        answer = (
            "That is unknown. The training images cannot show whether it is more common in "
            f"{name} than in other classes."
        )
    said = [answer, shares]
    if skew.difference.value is not None:
        said.append(f"The difference in training is {in_points(skew.difference)}.")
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
        f"Of the training images of {quoted(finding.class_)}, {about} {train[0]} are ones "
        f"{side_titles(finding)['with']}, against {train[1]} for {others}.{here}"
    )


def _excess(finding: Finding) -> str:
    excess, rates = finding.excess, finding.amplification
    if excess is None:
        return ""
    if excess.value is None or rates is None:
        why = sentence(excess.reason) if excess.reason else ""
        return (
            f"The audit could not compare the model's answers with the true classes. {why}".strip()
        )
    answer, (having, lacking) = quoted(finding.class_), side_titles(finding).values()
    first, second = rates.said_with - rates.true_with, rates.said_without - rates.true_without
    favours = f"That does not show that it favours {answer} more in one set. The sets differ"
    by = excess
    if (excess.low or 0) > 0:
        favours = f"It therefore favours {answer} more in the first set,"
    elif excess.low is not None and excess.high is not None and excess.high < 0:
        favours = "Its answers thus differ less between the sets than the true classes do,"
        by = Estimate(value=-excess.value, low=-excess.high, high=-excess.low)
    upshot = (
        f"So the model says {answer} {_than_is_true(first)} in the first set, and "
        f"{_than_is_true(second)} in the second. {favours} by {in_points(by)}."
    )
    if (excess.low or 0) > 0 and finding.advice != "shortcut":
        upshot += " Sound models can show this too, so it does not prove a shortcut."
    elif by is not excess:
        upshot += " That is no sign of a shortcut, but it does not rule out a bias."
    is_tie = finding.tie and not finding.comparisons
    opening = "These counts cover the two classes that it separates. " if is_tie else ""
    return opening + (
        f"Of the {counted(rates.n_with, 'audit image')} {having}, {percent(rates.true_with)} are "
        f"truly {answer}, and the model says {answer} for {percent(rates.said_with)}. Of the "
        f"{rates.n_without:,} {lacking}, {percent(rates.true_without)} are truly {answer}, and "
        f"the model says so for {percent(rates.said_without)}. {upshot}"
    )


def _than_is_true(difference: float) -> str:
    if not (points := round(100 * difference)):
        return "about as often as is true"
    return f"{counted(abs(points), 'point')} too {'often' if points > 0 else 'seldom'}"
