"""What the keys of a YAML file allow, and problems with them in plain words."""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, RootModel
from pydantic_core import ErrorDetails

from auditor.spec.text import did_you_mean, listed, quoted
from auditor.spec.yaml_tree import Node

LISTS = (list, tuple, set, frozenset, Sequence)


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


def options_of(annotation: Any) -> list[Any]:
    """Return the members of a union, or the one type, without their constraints."""
    if annotation is JsonValue:
        return [Any]
    if get_origin(annotation) is Annotated:
        return options_of(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [option for member in get_args(annotation) for option in options_of(member)]
    if is_model(annotation) and issubclass(annotation, RootModel):
        return options_of(annotation.model_fields["root"].annotation)
    return [annotation]


def origin_of(annotation: Any) -> Any:
    return get_origin(annotation) or annotation


def is_model(annotation: Any) -> bool:
    plain_class = isinstance(annotation, type) and get_origin(annotation) is None
    return plain_class and issubclass(annotation, BaseModel)


def keys_of(model: Any) -> dict[str, Any]:
    return {info.alias or name: info.annotation for name, info in model.model_fields.items()}


def shape_of(annotation: Any) -> str:
    if is_model(annotation) or origin_of(annotation) in (dict, Mapping):
        return "keys with values"
    if annotation is NoneType:
        return "nothing"
    return "a list" if origin_of(annotation) in LISTS else "a single value"
