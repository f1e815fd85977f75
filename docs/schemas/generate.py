"""Writes the JSON Schemas in this folder: python docs/schemas/generate.py"""

import json
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from auditor.record.schema import Record
from auditor.spec.loading import built_in_policies
from auditor.spec.rules import Policy
from auditor.spec.schema import Spec

DIALECT = "https://json-schema.org/draft/2020-12/schema"


class _AsTyped(GenerateJsonSchema):
    """Allows what the reader allows. An editor sees `1.4` or `no` as a number or a boolean."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def float_schema(self, schema: core_schema.FloatSchema) -> JsonSchemaValue:
        percentage = {"type": ["number", "string"], "pattern": r"^[0-9]*[.,]?[0-9]+ ?%?$"}
        return super().float_schema(schema) | percentage

    def list_schema(self, schema: core_schema.ListSchema) -> JsonSchemaValue:
        return super().list_schema(schema) | {"type": ["array", "string", "number"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _allow_extends(policy: dict[str, Any]) -> None:
    """The loader resolves this key, so the type does not have it."""
    policy["properties"]["extends"] = {
        "description": "A built-in name or a file, whose rules and keys this policy starts from.",
        "type": "string",
        "examples": built_in_policies(),
    }
    fewest = {"minItems": policy["properties"]["rules"].pop("minItems")}
    alone = {"required": policy.pop("required"), "properties": {"rules": fewest}}
    policy["anyOf"] = [alone, {"required": ["extends"]}]


def policy_schema() -> dict[str, Any]:
    schema = Policy.model_json_schema(schema_generator=_AsTyped)
    _allow_extends(schema)
    return {"$schema": DIALECT} | schema


def spec_schema() -> dict[str, Any]:
    schema = Spec.model_json_schema(schema_generator=_AsTyped)
    _allow_extends(schema["$defs"]["Policy"])
    schema["required"].remove("policy")
    schema["properties"]["policy"] = {
        "description": "A built-in name, a file or a mapping.",
        "default": "default",
        "anyOf": [{"type": "string", "examples": built_in_policies()}, {"$ref": "#/$defs/Policy"}],
    }
    return {"$schema": DIALECT} | schema


def schema_files() -> dict[str, str]:
    schemas = {
        "spec": spec_schema(),
        "policy": policy_schema(),
        "record": {"$schema": DIALECT} | Record.model_json_schema(),
    }
    return {
        f"{name}.schema.json": json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
        for name, schema in schemas.items()
    }


if __name__ == "__main__":
    for name, text in schema_files().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
