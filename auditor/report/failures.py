"""What a card says where the finding is about objects that are missed, or boxes that are false."""

from dataclasses import dataclass

from auditor.record.findings import Finding
from auditor.record.performance import Case
from auditor.record.phrases import FAILED, amount, counted, plural_of, quoted
from auditor.record.schema import Record
from auditor.report.findings import is_about_the_box, side_titles
from auditor.report.wording import in_points, percent, sentence


@dataclass(frozen=True)
class Failure:
    finding: Finding
    case: Case
    class_: str
    """The model's own."""

    @property
    def cases(self) -> str:
        return f"{plural_of(self.case)} of {quoted(self.class_)}"

    @property
    def failed(self) -> str:
        return FAILED[self.case]

    @property
    def errors(self) -> str:
        return f"{self.failed} {self.cases}"

    @property
    def question(self) -> str:
        which = side_titles(self.finding)["with"]
        return f"Is it acceptable if {self.cases} {which} are {self.failed} more often?"

    @property
    def where(self) -> str:
        if is_about_the_box(self.finding):
            return f"It is measured from each {self.case}'s own size and place in its image."
        if self.finding.view == "scene":
            return f"It is about the whole image around the {self.case}."
        return f"It is about the {self.case} itself."

    @property
    def harm(self) -> list[str]:
        finding, said = self.finding, []
        having, lacking = side_titles(finding).values()
        for each in finding.comparisons:
            if each.rate_with is not None and each.rate_without is not None:
                said.append(
                    f"Of the {counted(each.n_with, self.case)} of {quoted(self.class_)} {having}, "
                    f"{percent(each.rate_with)} are {self.failed}, against "
                    f"{percent(each.rate_without)} of the {each.n_without:,} {lacking}."
                )
        if not said:
            why = sentence(finding.effect.reason) if finding.effect.reason else ""
            return [
                f"No rates can be given, which does not show that nobody is hurt. {why}".strip()
            ]
        if (same := finding.at_same_size) and same.value is not None:
            said.append(
                f"Among {plural_of(self.case)} of about one size, the difference is "
                f"{in_points(same)}. The rules judge the plain rates above, whatever the size."
            )
        if growth := finding.growth:
            said.append(
                f"For the earlier audit's model, the difference was "
                f"{amount(growth.before, 'points')}. It changed by {in_points(growth.change)}."
            )
        if finding.status == "inconclusive":
            said.append("These images do not settle how large the difference really is.")
        return said

    @property
    def how_to_tell(self) -> str:
        return (
            f"Look at the pictures, and ask whether such {plural_of(self.case)} turn up in use, "
            f"and who is harmed when one is {self.failed}. If they lie outside the system's "
            "purpose, it may be a fair limit. If they matter, or belong to one group of people, it "
            "is a flaw."
        )

    @property
    def remedy(self) -> list[str]:
        having = side_titles(self.finding)["with"]
        step = f"If it is a flaw, add training images that have {self.cases} {having}."
        if self.case == "box":
            step = (
                "First check the pictures: a box also counts as false on an object that nobody "
                "marked. If the boxes are truly false, add training images like these."
            )
        more = self.finding.collect
        return [
            f"{step} Then audit the new model. `auditor mitigate` does not apply to a detector.",
            *([f"This audit could not settle it. {more}"] if more else []),
        ]


def pictured(finding: Finding, record: Record) -> str:
    """What a finding's pictures are of."""
    return plural_of(failure.case) if (failure := failure_of(finding, record)) else "pictures"


def failure_of(finding: Finding, record: Record) -> Failure | None:
    """None where the cases are images."""
    for terms in record.model.problems().values():
        if terms.case != "image" and finding.class_ in terms.sides:
            return Failure(finding, terms.case, terms.class_)
    return None
