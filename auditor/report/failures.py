"""What a card says where the finding is about objects that are missed, or boxes that are false."""

from dataclasses import dataclass

from auditor.record.findings import Finding
from auditor.record.performance import Case
from auditor.record.phrases import FAILED, UNSETTLED, amount, counted, percent, plural_of, quoted
from auditor.record.schema import Record
from auditor.report.findings import is_about_the_box, side_titles
from auditor.report.wording import in_points, sentence


@dataclass(frozen=True)
class Failure:
    finding: Finding
    case: Case
    class_: str
    """The model's own."""

    @property
    def cases(self) -> str:
        return f"{quoted(self.class_)} {plural_of(self.case)}"

    @property
    def failed(self) -> str:
        return FAILED[self.case]

    @property
    def errors(self) -> str:
        return f"{self.failed} {self.cases}"

    @property
    def question(self) -> str:
        which = side_titles(self.finding)["with"]
        return f"Is it acceptable if {self.cases} {which} are {self.failed} more often than others?"

    @property
    def where(self) -> str:
        if is_about_the_box(self.finding):
            return f"This finding is about the size, shape or position of each {self.case}."
        if self.finding.view == "scene":
            return f"This finding is about the whole image around the {self.case}."
        return f"This finding is about a close-up of the {self.case}, and not the whole image."

    @property
    def harm(self) -> list[str]:
        finding, said = self.finding, []
        having, lacking = side_titles(finding).values()
        for each in finding.comparisons:
            if each.rate_with is not None and each.rate_without is not None:
                said.append(
                    f"Of the {self._counted(each.n_with)} {having}, {percent(each.rate_with)} are "
                    f"{self.failed}. Of the {each.n_without:,} {lacking}, "
                    f"{percent(each.rate_without)} are {self.failed}."
                )
        if not said:
            why = sentence(finding.effect.reason) if finding.effect.reason else ""
            none = "The audit cannot give the error rates. That does not show that nobody is hurt."
            return [f"{none} {why}".strip()]
        if (same := finding.at_same_size) and same.value is not None:
            said.append(
                f"Size alone can cause errors, so the audit also compared {plural_of(self.case)} "
                f"of similar size. Among those, the difference is {in_points(same)}. The rules "
                "judge the rates above, which are not adjusted for size."
            )
        if growth := finding.growth:
            said.append(
                f"For the earlier audit's model, the difference was "
                f"{amount(growth.before, 'points')}. It changed by {in_points(growth.change)}."
            )
        if finding.status == "inconclusive":
            said.append(UNSETTLED)
        return said

    @property
    def how_to_tell(self) -> str:
        return (
            f"Look at the example pictures. Ask whether such {plural_of(self.case)} occur in real "
            f"use, and who is harmed when one is {self.failed}. If they lie outside the system's "
            "purpose, the weakness may be legitimate. If they matter, or belong to one group of "
            "people, it is a bias."
        )

    @property
    def remedy(self) -> list[str]:
        having = side_titles(self.finding)["with"]
        step = (
            "If this is a bias, ask the engineer to add training images with "
            f"{self.cases} {having}."
        )
        if self.case == "box":
            step = (
                "First check the example pictures. A box also counts as false when it is on a real "
                "object that nobody marked in the data. If the boxes are truly false, ask the "
                "engineer to add training images like these."
            )
        return [
            f"{step} The engineer then trains the model again, and audits the new one. The "
            "built-in fix, `auditor mitigate`, does not apply to a detector.",
            *filter(None, [self.finding.collect]),
        ]

    def _counted(self, count: int) -> str:
        return counted(count, f"{quoted(self.class_)} {self.case}")


def pictured(finding: Finding, record: Record) -> str:
    """What a finding's pictures are of."""
    return plural_of(failure.case) if (failure := failure_of(finding, record)) else "pictures"


def failure_of(finding: Finding, record: Record) -> Failure | None:
    """None where the cases are images."""
    for terms in record.model.problems().values():
        if terms.case != "image" and finding.class_ in terms.sides:
            return Failure(finding, terms.case, terms.class_)
    return None
