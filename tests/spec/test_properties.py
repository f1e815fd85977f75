"""Any file gives a spec or InputError, and any text survives being written and read."""

from contextlib import suppress

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from auditor.errors import InputError
from auditor.spec.crosscheck import check_against_classes
from auditor.spec.loading import load_spec
from auditor.spec.schema import Spec
from auditor.spec.writing import spec_yaml

shared_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

FULL = """\
version: 1
system: {name: Tagger, version: "1.4"}
model:
  kind: timm
  classes: [doctor, nurse]
  arguments: {img_size: 224}
  preprocessing: {size: 224, mean: [0.5]}
  decision: {positive: nurse, threshold: 0.4}
data:
  audit: images
  attributes: [age]
  ranges: {age: [30, 50]}
  encoding: gbk
  provenance: {used_for_tuning: false}
probes: {logo: {with: {examples: images}, without: a plain photo}}
instruments: {scorer: a/b}
analyses: [keywords]
seed: 3
policy:
  date: 2026-11-02
  rules:
    - {id: a, check: recall, class: nurse, min: 70%}
    - {id: b, check: forbidden, concepts: [woman], max_effect: 0.1}
"""
PIECES = [*":-[]{},&*!|>'\"#%?~\t\n \0\\", "<<: ", "*a", "&a ", "null", ".nan", "1e999", "é", "---"]
odd_text = st.text(max_size=8) | st.sampled_from([*PIECES, "9" * 5000, "a/" * 3000, "\ud800"])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | odd_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(odd_text, inner, max_size=3),
    max_leaves=4,
)


def loads_or_is_refused(path):
    with suppress(InputError):
        spec = load_spec(path)
        assert isinstance(spec, Spec)
        check_against_classes(spec, ["doctor", "nurse"])


def slots(tree):
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from slots(value)


def test_the_sample_is_valid(write):
    assert load_spec(write(FULL)).seed == 3


@shared_folder
@given(st.binary(max_size=200))
def test_any_bytes(write, content):
    loads_or_is_refused(write(content))


@settings(shared_folder, max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(FULL)), st.integers(0, 6), st.sampled_from(PIECES))))
def test_any_slips_of_the_keyboard(write, edits):
    text = FULL
    for start, length, piece in edits[:3]:
        text = text[:start] + piece + text[start + length :]
    loads_or_is_refused(write(text))


@settings(shared_folder, max_examples=120)
@given(st.data(), values)
def test_any_value_under_any_key(write, data, value):
    tree = yaml.safe_load(FULL)
    places = list(slots(tree))
    parent, key = places[data.draw(st.integers(0, len(places) - 1))]
    parent[key] = value
    loads_or_is_refused(write(yaml.safe_dump(tree)))


@pytest.mark.parametrize("prefix", ["", "“", "a:\xa0", "e\u0301"])
@shared_folder
@given(text=st.text() | st.sampled_from(PIECES))
def test_any_text_is_written_and_read_back(write, minimal, prefix, text):
    text = prefix + text
    spec = load_spec(write(minimal))
    system = spec.system.model_copy(update={"purpose": text})
    spec = spec.model_copy(update={"system": system, "expected": {text: [text]}})
    assert load_spec(write(spec_yaml(spec))) == spec
