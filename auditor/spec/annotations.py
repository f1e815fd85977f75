"""What a field's annotation allows."""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, RootModel

LISTS = (list, tuple, set, frozenset, Sequence)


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
