import json
import re
import runpy
from pathlib import Path

import jsonschema
import pytest
import yaml

from auditor.spec.loading import POLICIES, load_spec
from auditor.spec.schema import Spec
from auditor.spec.writing import spec_yaml

DOCS = Path(__file__).resolve().parents[2] / "docs"


def validator(name):
    schema = json.loads((DOCS / "schemas" / f"{name}.schema.json").read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def as_an_editor_reads(text):
    return json.loads(json.dumps(yaml.safe_load(text), default=str))


def test_the_published_schemas_are_current():
    files = runpy.run_path(str(DOCS / "schemas" / "generate.py"))["schema_files"]()
    stale = [n for n, text in files.items() if (DOCS / "schemas" / n).read_text("utf-8") != text]
    assert not stale, "run: python docs/schemas/generate.py"


def test_the_schemas_accept_what_the_reader_accepts(write, minimal):
    typed = minimal.replace("Tagger", "no, version: 1.4") + "naming: {f_min: 10%}\npolicy: strict"
    for text in (minimal, typed, spec_yaml(load_spec(write(typed)))):
        validator("spec").validate(as_an_editor_reads(text))
    for file in POLICIES.glob("*.yaml"):
        validator("policy").validate(as_an_editor_reads(file.read_text("utf-8")))


@pytest.mark.parametrize("slip", ["sede: 1", "naming: {f_min: 15}", "analyses: [keyword]"])
def test_the_schema_refuses_slips(minimal, slip):
    assert not validator("spec").is_valid(as_an_editor_reads(minimal + slip))


def test_the_manual_has_every_key():
    manual = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    schema = Spec.model_json_schema()
    sections = [schema, *schema["$defs"].values()]
    keys = {key for section in sections for key in section.get("properties", {})}
    # In backticks, or as a key in an example.
    assert not [key for key in keys if not re.search(rf"[`.]{key}`|[\s`{{]{key}: ", manual)]
