"""Writes the JSON Schemas in this folder: python docs/schemas/generate.py"""

import json
from pathlib import Path

from auditor.record.schema import Record
from auditor.spec.json_schemas import DIALECT, policy_schema, spec_schema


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
