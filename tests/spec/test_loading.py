import datetime

import pytest

from auditor.errors import InputError
from auditor.spec.crosscheck import check_against_classes
from auditor.spec.loading import built_in_policies, load_policy, load_spec
from auditor.spec.writing import spec_yaml, to_yaml

BLOCK = """\
version: 1
system:
  name: Café tagger
model:
  kind: timm
  name: resnet18
data:
  audit: images
policy:
  rules:
    - id: a
      check: accuracy
      min: 0.1
"""


def refusal(path):
    with pytest.raises(InputError) as caught:
        load_spec(path)
    return str(caught.value)


def test_paths_are_relative_to_the_file_that_names_them(write, minimal, tmp_path):
    text = minimal.replace("images", "..\\images") + (
        "probes: {logo: {with: {examples: ../images}, without: a plain photo}}\n"
        "search: {examples: {logo: .}}\n"
        "groups: {checked_labels: later.csv}\n"
        "instruments: {scorer: ../images}\n"
    )
    spec = load_spec(write(text, "specs/audit.yaml"))
    assert spec.data.audit == spec.probes["logo"]["with"].examples == tmp_path / "images"
    assert spec.search.examples == {"logo": tmp_path / "specs"}
    assert spec.groups.checked_labels == tmp_path / "specs" / "later.csv"
    assert spec.instruments.scorer == str(tmp_path / "images")


def test_policy_is_a_default_a_name_a_file_or_a_mapping(write, minimal):
    assert load_spec(write(minimal)).policy == load_policy("default")
    assert load_spec(write(minimal + "policy: strict")).policy == load_policy("strict")
    file = write("\nrules:\n  - {id: a, check: accuracy, min: 10%}", "mine.yaml")
    spec = load_spec(write(minimal + "policy: mine.yaml"))
    assert spec.policy == load_policy(file) == load_spec(write(BLOCK, "inline.yaml")).policy
    assert spec.where("policy", "rules", 0, "min") == f"{file}, line 3 (policy.rules.0.min)"
    assert spec.where("model", "weights").endswith("audit.yaml, line 3 (model.weights)")


@pytest.mark.parametrize(
    "saved",
    [
        BLOCK.encode("utf-8-sig"),
        BLOCK.encode("utf-16"),
        BLOCK.encode("utf-16-le"),
        BLOCK.encode("cp1252"),
        BLOCK.replace("\n", "\r\n"),
        BLOCK.replace("\n", "\r"),
        BLOCK.replace("  ", "\t"),
        BLOCK.replace(" ", "\xa0"),
        BLOCK.replace("é", "e\u0301"),
        BLOCK.replace("Café tagger", "“Café tagger”"),
        BLOCK.replace("0.1", "10%"),
        BLOCK.replace("0.1", "10 %"),
        BLOCK.replace("0.1", "0,1"),
        BLOCK.replace("0.1", "1e-1"),
        BLOCK.replace("accuracy", "Accuracy"),
        BLOCK.replace("version: 1", "version: '1.0'"),
        f"---\n{BLOCK}---\n",
        f"```yaml\n{BLOCK}```\n",
        BLOCK.replace("  audit:", "  attributes:\n  audit:"),
    ],
    ids=range(19),
)
def test_a_spec_means_the_same_however_it_is_saved(write, saved):
    assert load_spec(write(saved)) == load_spec(write(BLOCK, "plain.yaml"))


def test_text_stays_text(write, minimal):
    text = minimal.replace("resnet18", "resnet18, classes: [no, ON, 010, 3:1, null, 1.10]")
    spec = load_spec(write(text.replace("Tagger", "2026-01-02, version: 1.40")))
    assert spec.model.classes == ["no", "ON", "010", "3:1", "null", "1.10"]
    assert (spec.system.name, spec.system.version) == ("2026-01-02", "1.40")


def test_a_list_may_be_typed_without_brackets(write, minimal):
    spec = load_spec(write(minimal + "expected:\n  a: mask, gown\n  b: 'red, round'\n"))
    assert spec.expected == {"a": ["mask", "gown"], "b": ["red, round"]}


def test_anchors_and_merges(write):
    text = "rules:\n- &a {id: a, check: recall, min: 0.5}\n- {<<: *a, id: b, class: no}\n"
    second = load_policy(write(text)).rules[1]
    assert (second.id, second.min, second.class_) == ("b", 0.5, "no")


@pytest.mark.parametrize("day", ["2026-11-02", "2026/11/2", "02.11.2026", "2 Nov 2026"])
def test_dates(write, day):
    policy = load_policy(write(f"date: {day}\nrules: [{{id: a, check: accuracy, min: 0}}]"))
    assert policy.date == datetime.date(2026, 11, 2)


def test_all_problems_come_at_once_each_with_its_line(write):
    text = """\
version: 1
system: {nmae: Tagger}
model:
  kind: tim
  weights: absent.pt
data:
  audit: image
attributes: [age]
seed: 1
seed: 2
policy:
  date: 02/11/2026
  rules:
    - {id: a, check: acuracy, min: 0.5}
    - {id: b, check: gap, max: 10}
    - {id: c, check: gap, max: 0,1}
    - {id: d, check: recall}
"""
    head, *problems = refusal(write(text)).splitlines()
    expected = [
        ("line 10", "already given on line 9"),
        ("line 2 (system.nmae)", "Did you mean 'name'?"),
        ("line 4 (model.kind)", "Did you mean 'timm'?"),
        ("line 5 (model.weights)", "does not exist"),
        ("line 7 (data.audit)", "Did you mean 'images'?"),
        ("line 8 (attributes)", "under 'data'"),
        ("line 12 (policy.date)", "year-month-day"),
        ("line 14 (policy.rules.0.check)", "Did you mean 'accuracy'?"),
        ("line 15 (policy.rules.1.max)", "write 10% or 0.1"),
        ("line 16", "write 0.1, not 0,1"),
        ("line 17 (policy.rules.3.min)", "is required"),
    ]
    assert head == "11 problems:"
    for problem, (place, fix) in zip(problems, expected, strict=True):
        assert place in problem
        assert fix in problem


def test_a_bad_policy_name_is_listed_with_the_other_problems(write, minimal):
    message = refusal(write(minimal + "policy: stirct\nsede: 1\n"))
    assert "line 5 (policy)" in message
    assert "Did you mean 'strict'?" in message
    assert "Did you mean 'seed'?" in message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("- a", "takes keys with values"),
        ("a: b: c", "line 1: this is not valid YAML"),
        ('a: "C:\\data\\x"', "single quotes"),
        ("a: 1\n---\nb: 2", "second document"),
        ("a: !!python/name:os.getcwd", "is not read"),
        ("a: &x [*x]", "alias of nothing"),
        ("a: 1\nb: \x07", "line 2: there is a control character"),
        ("a: 1\nname: 昼、夜".encode("shift_jis"), "line 2: this is not UTF-8"),
        ("a:\n  b:\n\tc: 1", "width of a tab"),
        ("[" * 100_000, "32 levels"),
        ("a: &a " + "[" * 20 + "]" * 20 + "\nb: " + "[" * 20 + "*a" + "]" * 20, "32 levels"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "100,000 values",
        ),
        ("#" * (2**21 + 1), "the limit for a YAML file is 2 MB"),
        ("".join(f"k{n}: 1\n" for n in range(500)), "The first 50 problems"),
    ],
    ids=range(15),
)
def test_refusals_name_their_cause(write, text, cause):
    assert cause in refusal(write(text))


@pytest.mark.parametrize("name", built_in_policies())
def test_written_forms_load_back_equal(write, minimal, name):
    spec = load_spec(write(minimal + f"policy: {name}\nanalyses: []\n"))
    again = load_spec(write(spec_yaml(spec), "bundle/audit.yaml"))
    assert again == spec
    assert again.analyses == []
    assert spec_yaml(again) == spec_yaml(spec)
    assert load_policy(write(to_yaml(spec.policy), "policy.yaml")) == spec.policy


CROSSED = """\
version: 1
system: {name: Tagger}
model: {kind: timm, name: resnet18}
data: {audit: images, attributes: [site]}
probes: {gender: {female: a woman, male: a man}}
features: {gender: [face]}
expected: {nurse: [scrubs]}
policy:
  rules:
    - {id: a, check: recall, class: nurse, min: 0.5}
    - {id: b, check: gap, attribute: site x gender, max: 0.1}
    - {id: c, check: gap, attribute: age, class: vet, if_declared: true, max: 0.1}
"""


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("class: nurse", "class: Nurse", r"line 10.*Did you mean 'nurse'"),
        ("{nurse:", "{vet:", r"line 7.*no class 'vet'.*'doctor', 'nurse'"),
        ("site x", "sight \N{MULTIPLICATION SIGN}", r"line 11.*'sight' is not an attribute"),
        ("{gender: [face]}", "{age: [face]}", r"line 6.*'age' is not an attribute"),
        (", male: a man", "", "two or more groups"),
        ("[site]", "[site, gender]", "Give the probe another name"),
        ("policy:", "groups: {intersections: []}\npolicy:", "is not measured"),
        ("policy:", "groups: {intersections: [site, gender]}\npolicy:", "crosses two or more"),
        ("attribute: age", "attribute: Site", "Did you mean 'site'"),
        ("[site]", "[site], ranges: {age: [30]}", "not in data.attributes"),
    ],
)
def test_names_must_agree(write, old, new, cause):
    check_against_classes(load_spec(write(CROSSED)), ["doctor", "nurse"])
    spec = load_spec(write(CROSSED.replace(old, new)))
    with pytest.raises(InputError, match=cause):
        check_against_classes(spec, ["doctor", "nurse"])
