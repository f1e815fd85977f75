"""What the record repeats of a spec. It opens as it was stored, however strict specs become."""

import operator
from functools import reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, WrapValidator, create_model

from auditor.record.base import Part
from auditor.spec import model, rules, schema
from auditor.spec.base import Section


class _Plain(Part):
    # These classes have no source, and the search for their docstrings slows every command's start.
    model_config = ConfigDict(use_attribute_docstrings=False)


def _shape(kind: Any) -> Any:
    """The same keys and types, without the limits and checks on what a user may type."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        tag = Field(discriminator=getattr(parts[-1], "discriminator", None))
        return Annotated[_shape(parts[0]), tag]
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(_shape, parts))
    if origin in (list, dict):
        return origin[tuple(map(_shape, parts))]
    if not (isinstance(kind, type) and issubclass(kind, Section)):
        return kind
    fields: dict[str, Any] = {
        name: (_shape(field.annotation), Field(field.default, alias=field.alias))
        for name, field in kind.model_fields.items()
    }
    plain = create_model(kind.__name__, __base__=_Plain, **fields)
    return Annotated[plain, AfterValidator(lambda read: kind.model_construct(**dict(read)))]


def _as_stored(kind: type[Section]) -> WrapValidator:
    read = TypeAdapter(_shape(kind)).validate_python
    return WrapValidator(lambda value, _: value if isinstance(value, kind) else read(value))


System = Annotated[schema.System, _as_stored(schema.System)]
Provenance = Annotated[schema.Provenance, _as_stored(schema.Provenance)]
Decision = Annotated[model.Decision, _as_stored(model.Decision)]
Policy = Annotated[rules.Policy, _as_stored(rules.Policy)]
