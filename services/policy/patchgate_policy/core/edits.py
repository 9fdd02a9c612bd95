"""Applies a person's changes to a value, or says which of them is wrong."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from patchgate_contracts.base import Refused, Value

V = TypeVar("V", bound=Value)


def edited(value: V, changes: Mapping[str, Any], allowed: Collection[str]) -> V:
    for name in changes:
        if name not in allowed:
            raise Refused("invalid", f"{name[:80]}: unknown field. Use any of {', '.join(allowed)}.")
    try:
        return type(value).model_validate({**dict(value), **changes}, strict=True)
    except ValidationError as error:
        problem = error.errors()[0]
        raise Refused("invalid", f"{problem['loc'][0]}: {problem['msg']}.") from None
