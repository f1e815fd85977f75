"""How the input tables were read. It is permanent, so it holds no value of an undeclared column,
no unit's id and no image's name."""

from typing import Literal

from auditor.record.base import Part

Role = Literal[
    "path", "key", "label", "score", "answer", "unit", "attribute", "split", "other", "unused"
]
ROLES: dict[Role, str] = {
    "path": "Names the image",
    "key": "Joins the tables",
    "label": "True label",
    "score": "The model's score",
    "answer": "The model's answer, checked against its scores",
    "unit": "Unit",
    "attribute": "Groups to compare",
    "split": "Chooses the rows",
    "other": "Other facts about the image",
    "unused": "Not used",
}
USES = {"audit": "audit images", "train": "training images", "predictions": "predictions"}


class Code(Part):
    text: str
    """As the table has it. An empty cell is the empty string."""
    meaning: str
    rows: int


class ColumnReading(Part):
    name: str
    role: Role
    codes: list[Code] = []
    """The commonest, of a label. Of a split or an attribute, those that the spec names."""
    more_codes: int = 0


class TableReading(Part):
    name: str
    use: Literal["audit", "train", "predictions"]
    joined: bool = False
    rows: int
    rows_used: int
    images: int
    """How many images those rows are about."""
    columns: list[ColumnReading]

    @property
    def by_role(self) -> dict[str, list[str]]:
        """The columns' names, under the words for each role."""
        found = {
            words: [c.name for c in self.columns if c.role == role] for role, words in ROLES.items()
        }
        return {words: names for words, names in found.items() if names}

    @property
    def purpose(self) -> str:
        return f"joined to the {USES[self.use]}" if self.joined else USES[self.use]
