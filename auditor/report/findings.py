"""A finding in the report's words."""

from auditor.record.findings import Finding
from auditor.record.phrases import amount, names, quoted


def called(finding: Finding) -> str:
    """Only a name stands in quotation marks."""
    if finding.unnamed:
        return "the absence of " * finding.lacking + finding.concept
    return quoted(finding.concept)


def side_titles(finding: Finding) -> dict[str, str]:
    """For the images that the concept is true of, and the others. An absence swaps the words."""
    thing = "the pattern" if finding.unnamed else quoted(finding.thing)
    first, second = ("without", "with") if finding.lacking else ("with", "without")
    return {"with": f"{first} {thing}", "without": f"{second} {thing}"}


def shares_sentence(finding: Finding) -> str:
    """How it goes with its class in training and in the audit. Empty without training images."""

    def span(shares: list[float | None]) -> str:
        known = [round(share, 2) for share in shares if share is not None]
        return " to ".join(dict.fromkeys(map(amount, (min(known), max(known))))) if known else ""

    own = [share for share in finding.shares if share.class_ == finding.class_]
    rest = [share for share in finding.shares if share.class_ != finding.class_]
    train = [span([share.train for share in shares]) for shares in (own, rest)]
    audit = [span([share.audit for share in shares]) for shares in (own, rest)]
    if not all(train):
        return ""
    others = names([share.class_ for share in rest if share.train is not None])
    trained = (
        f"In training, it holds for about {train[0]} of the images of {quoted(finding.class_)}, "
        f"against {train[1]} of {others}."
    )
    if finding.halves:
        return f"{trained} It is a matter of degree, cut at each class's median in the audit."
    here = f" In the audit images it is {audit[0]} against {audit[1]}." if all(audit) else ""
    return (
        f"{trained}{here} A learned shortcut usually goes with the class far more in training "
        "than in the audit images."
    )
