"""Problems with a YAML file, in plain words."""

from typing import Any

from pydantic_core import ErrorDetails

from auditor.spec.annotations import is_model, keys_of, options_of
from auditor.spec.text import did_you_mean, listed, quoted
from auditor.spec.yaml_tree import Node


def plain_message(detail: ErrorDetails) -> str:
    kind, given = detail["type"], detail["input"]
    if kind == "missing":
        return "is required. Add it."
    if kind == "value_error":
        return detail["msg"].removeprefix("Value error, ").rstrip(".") + "."
    if kind in ("too_short", "string_too_short") and not given:
        return "must not be empty."
    if kind == "less_than_equal" and detail.get("ctx", {}).get("le") == 1:
        return f"{given:g} is above 1. For a percentage, write {given:g}% or {given / 100:g}."
    if kind == "bool_parsing":
        return f"takes true or false, not {quoted(given)}."
    if kind == "int_parsing":
        return f"takes a whole number, not {quoted(given)}."
    shown = f" It is {quoted(str(given))}." if isinstance(given, str | int | float) else ""
    return f"{detail['msg'].removeprefix('Input ')}.{shown}"


def unknown_key_message(key: str, node: Node, model: Any) -> str:
    types = keys_of(model)
    for name, annotation in types.items():
        if any(is_model(option) and key in keys_of(option) for option in options_of(annotation)):
            return f"unknown key here.{did_you_mean(key, types)} It can be indented under {name!r}."
    if hint := did_you_mean(key, types):
        return f"unknown key.{hint}"
    if node.is_null:
        return "unknown key. Inside { }, quote a value that holds a comma, and write 0.1, not 0,1."
    return f"unknown key. The keys here are {listed(types)}."
