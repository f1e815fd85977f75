from pathlib import Path

import pytest

from auditor.errors import InputError
from auditor.spec.loading import load_policy
from auditor.spec.schema import Spec
from auditor.tasks.truth.reader import truth_reader

LABELS = ["Edema", "Pleural Effusion"]


@pytest.fixture
def read(tmp_path):
    def read(table, labels=LABELS, **data):
        (tmp_path / "t.csv").write_text(table, encoding="utf-8")
        model = {"kind": "python", "task": "multi-label"}
        spec = Spec.model_validate(
            {"version": 1, "system": {"name": "x"}, "model": model}
            | {"data": {"audit": tmp_path / "t.csv", **data}, "policy": load_policy("default")}
        )
        (listing,) = truth_reader(spec, labels).listings({"audit": spec.data.audit})
        return {Path(e.name).stem: e.truth.labels for e in listing.entries}, listing

    return read


@pytest.mark.parametrize(
    "table",
    [
        "path,label\na.png,Edema|Pleural Effusion\nb.png,No Finding\nc.png,Edema|Mass\nd.png,\n",
        'path,labels\na.png,"pleural_effusion, edema"\nb.png,none\nc.png,edema\nd.png,uncertain\n',
        "path,labels\na.png,\"['Edema', 'Pleural Effusion']\"\nb.png,[]\n"
        "c.png,['Edema']\nd.png,?\n",
        "path,labels\na.png,edema pleural_effusion\nb.png,clear\nc.png,edema\nd.png,n/a\n",
        "path,Edema,Pleural Effusion\na.png,1.0,1.0\nb.png,0.0,0.0\nc.png,1.0,0.0\nd.png,-1.0,\n",
        "path,label,pleural_effusion,edema\na.png,x,y,TRUE\nb.png,x,n,0\nc.png,x,n,1\nd.png,x,,u\n",
        "path,label\na.png,Edema\nb.png,none\na.png,Pleural Effusion\nc.png,Edema\nd.png,\n",
        "path,label,value\na.png,Edema,1\na.png,Pleural Effusion,1\nb.png,Edema,0\n"
        "b.png,Pleural Effusion,0\nc.png,Edema,1\nc.png,Pleural Effusion,0\nd.png,Edema,-1\n",
        "path,label,seen\n"
        + "".join(
            f"{name}.png,Edema,{first}\n{name}.png,Pleural Effusion,{second}\n"
            for name, first, second in ("a11", "b00", "c10", "d??")
        ),
    ],
)
def test_every_layout_gives_the_same_labels(read, table):
    marks, listing = read(table)
    assert marks == {"a": (1, 1), "b": (0, 0), "c": (1, 0), "d": (-1, -1)}
    assert not listing.columns


def test_a_doubted_name_is_unknown(read):
    table = "path,label\na.png,Edema?|Pleural Effusion\nb.png,possible edema\nc.png,Edema|unknown\n"
    assert read(table)[0] == {"a": (-1, 1), "b": (-1, 0), "c": (1, -1)}


def test_codes_say_what_cells_mean(read):
    table = "path,Edema,Pleural Effusion\na.png,1,-1\n"
    assert read(table, values={"label": {"-1": "absent"}})[0] == {"a": (1, 0)}
    codes = {"label": {"0": "Edema", "1": "Pleural Effusion"}}
    assert read("path,label\na.png,0 1\nb.png,1\n", values=codes)[0] == {"a": (1, 1), "b": (0, 1)}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("path,Edema,Pleural Effusion\na.png,1,-1\n", "-1 could mean absent or uncertain"),
        ("path,Edema,Pleural Effusion\na.png,1,0.7\n", "line 2, column 'Pleural Effusion'"),
        ("path,Edema,Effusion\na.png,1,0\n", "no column for 'Pleural Effusion'"),
        ("path,Edema,Pleural Effusion\na.png,1,0\na.png,0,0\n", "disagree in 'Edema'"),
        ("path,label\na.png,Edema\nb.png,Pleural Efusion\n", "line 3.*Did you mean"),
        ("path,label\na.png,Edema\nb.png,old edema\n", "line 3.*'old edema' is not a label"),
        ("path,label\na.png,cat\n", "no image has any of the model's labels"),
    ],
)
def test_what_could_be_misread_is_refused(read, table, message):
    with pytest.raises(InputError, match=message):
        read(table)


@pytest.mark.parametrize("remark", ["not reviewed", "nicht befundet", "see notes"])
def test_a_remark_is_unknown_and_another_label_is_passed_over(read, remark):
    table = f"path,label\na.png,Edema|Mass\nb.png,Mass\nc.png,{remark}\n"
    marks, listing = read(table)
    assert marks == {"a": (1, 0), "b": (0, 0), "c": (-1, -1)}
    assert "data.values" in listing.notes[-1]
    common = read(table + "".join(f"{n}.png,{remark}\n" for n in range(4)))[1]
    assert f'data.values: {{label: {{"{remark}": ' in common.notes[-1]
    assert read(table, values={"label": {remark: "other"}})[0]["c"] == (0, 0)


def test_doubt_in_a_list_with_spaces_touches_only_its_own_label(read):
    table = "path,label\na.png,Edema Effusion\nb.png,Edema? Effusion\n"
    assert read(table, ["Edema", "Effusion"])[0] == {"a": (1, 1), "b": (-1, 1)}


def test_the_note_on_blanks_and_doubts_gives_the_line_to_add(read):
    table = "path,Edema,Pleural Effusion\na.png,1.0,\nb.png,-1.0,0.0\nc.png,,1.0\n"
    marks, listing = read(table)
    assert marks == {"a": (1, -1), "b": (-1, 0), "c": (-1, 1)}
    assert 'data.values: {label: {"": absent, "-1": unknown}}' in listing.notes[-1]
    marks, listing = read(table, values={"label": {"": "absent", "-1": "unknown"}})
    assert (marks, listing.notes) == ({"a": (1, 0), "b": (-1, 0), "c": (0, 1)}, [])


@pytest.mark.parametrize(
    ("rule", "marks"), [("majority", (1, 0)), ("any", (1, 1)), ("unknown", (1, -1))]
)
def test_readers_who_disagree_on_one_label_still_give_the_others(read, rule, marks):
    table = "path,label\na.png,Edema|Pleural Effusion\na.png,Edema\na.png,Edema\n"
    assert read(table, repeated=rule)[0] == {"a": marks}


def test_a_row_for_another_label_is_no_vote_against(read):
    table = "path,label\n" + "a.png,Edema\na.png,Mass\na.png,Pleural Effusion\n" * 3
    assert read(table)[0] == {"a": (1, 1)}
    assert 0 not in read(table, repeated="majority")[0]["a"]


def test_a_flag_beside_a_row_for_each_label_needs_a_role(read):
    table = "path,label,seen\na.png,Edema,1\na.png,Pleural Effusion,0\nb.png,Edema,1\n"
    with pytest.raises(InputError, match=r"data\.ignore: \[seen\]"):
        read(table)
    assert read(table, ignore=["seen"])[0] == {"a": (1, 1), "b": (1, 0)}
    assert read(table.replace("seen", "value"))[0] == {"a": (1, 0), "b": (1, -1)}


@pytest.mark.parametrize("cell", ["Edema or Effusion", "resolved Edema", "Edema absent"])
def test_no_other_cell_makes_a_phrase_a_list(read, cell):
    with pytest.raises(InputError, match=f"line 3.*'{cell}' is not a label"):
        read(f"path,label\na.png,Edema Effusion\nb.png,{cell}\n", ["Edema", "Effusion"])


def test_a_list_with_spaces_may_hold_a_declared_other_label(read):
    table = "path,label\na.png,mass edema\n"
    assert read(table, values={"label": {"mass": "other"}})[0] == {"a": (1, 0)}


@pytest.mark.parametrize(
    ("votes", "rule", "mark"),
    [
        ("0u", None, -1),
        ("1u", None, -1),
        ("0u", "any", -1),
        ("1u", "any", 1),
        ("0uu", "majority", -1),
        ("00u", "majority", 0),
        ("001uu", "majority", -1),
    ],
)
def test_a_readers_doubt_is_a_vote(read, votes, rule, mark):
    names = {"0": "", "1": "Edema|", "u": "Edema?|"}
    for head, rows in (
        ("Edema,Pleural Effusion", [f"{vote},1" for vote in votes]),
        ("label", [f"{names[vote]}Pleural Effusion" for vote in votes]),
        ("label,value", [f"Edema,{vote}" for vote in votes] + ["Pleural Effusion,1"]),
    ):
        table = f"path,{head}\n" + "".join(f"a.png,{row}\n" for row in rows)
        assert read(table, repeated=rule)[0] == {"a": (mark, 1)}, head


def test_an_empty_cell_is_no_vote(read):
    assert read("path,Edema,Pleural Effusion\na.png,1,\na.png,,0\n")[0] == {"a": (1, 0)}
    assert read("path,label\na.png,Edema\na.png,\n")[0] == {"a": (1, -1)}
