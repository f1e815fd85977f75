import json

import pytest

from auditor.record.bundle import open_bundle
from auditor.signoff.review.answers import find_checks
from auditor.spec.places import PLACES
from tests.signoff.reviewing import rows


@pytest.mark.parametrize(
    ("named", "content", "used"),
    [
        ("labels.csv", None, True),
        ("labels.csv", "path;Setting;note\nold.jpg;indoors;kept\n", True),
        ("audit.csv", "path,label,setting\na.jpg,cat,indoors\n", False),
        ("budget.csv", "item,cost\n", False),
        ("profile.sh", None, False),
        ("absent/labels.csv", None, False),
        ("draft/labels.csv", None, False),
    ],
)
def test_answers_go_to_the_specs_table_only_where_that_is_safe(draft, named, content, used):
    file = draft.parent / named
    if content:
        file.write_text(content, encoding="utf-8")
    with (draft / "audit.yaml").open("a", encoding="utf-8") as spec:
        spec.write(f"groups: {{checked_labels: {file}}}\n")
    (check,) = find_checks(open_bundle(draft))
    check.table.save(check.pictures[0].name, "setting", "outdoors")
    assert check.answers()[0] == "outdoors"
    assert check.table.file == (file if used else draft.with_name("draft.checked-labels.csv"))
    if content and used:
        assert rows(file)[:2] == [["path", "Setting", "note"], ["old.jpg", "indoors", "kept"]]
    elif content:
        assert file.read_text(encoding="utf-8") == content


def test_answers_reach_a_table_whose_folder_only_the_annex_names(draft):
    with (draft / "audit.yaml").open("a", encoding="utf-8") as spec:
        spec.write("groups: {checked_labels: .../labels.csv}\n")
    file = draft.parent / "labels.csv"
    (draft / PLACES).write_text(json.dumps({".../labels.csv": str(file)}), encoding="utf-8")
    assert find_checks(open_bundle(draft))[0].table.file == file
