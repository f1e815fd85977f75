import json

from tests.end_to_end.project import GREEN, RED, colour_model
from tests.signoff.helpers import on, review, run, sign


def test_a_reviewed_audit_turns_the_next_run_green(project, stand_ins):
    """Colour is tied to the class, so only a reviewer can settle what the search finds."""
    project.class_folders({"ant": RED, "bee": GREEN}, each=60)
    policy = {"rules": [{"id": "shortcuts", "check": "shortcuts", "max_effect": 0.9}]}
    keys = {"model": colour_model(["ant", "bee"]), "analyses": ["shortcuts"], "policy": policy}
    key = project.folder / "reviewer"
    run("keygen", "--name", "Example Reviewer", "--out", key, "--no-passphrase")

    def trusting(**more):
        spec = project.spec(**keys | more)
        return project.command("run", spec, "--out", project.out, "--trust", f"{key}.pub")

    first = trusting()
    assert (first.code, "names no `previous`" in first.console) == (3, True), first.console
    held = first.rule("shortcuts")["findings"]
    signed = project.out.rename(project.folder / "signed")
    review(signed, *(on(id_, name="Body colour") for id_ in held))
    sign(signed, key)

    second = trusting(previous="signed")
    assert second.code == 0, second.console
    assert second.record["verdict"] == "undecided"
    assert json.loads(second.read("decisions.json")) == []
    assert "“Body colour”, named by Example Reviewer" in second.words
    assert "Decide on" not in second.words
    assert trusting(previous="signed", data={"audit": "images", "ignore": ["camera"]}).code == 3
