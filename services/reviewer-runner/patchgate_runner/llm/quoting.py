"""Reads an answer that is right but for its quoting. Anything with prose around it is not an answer."""

import json
import re
from typing import Any

from pydantic import ValidationError

from patchgate_runner.llm.answers import A

_WRAPPED = re.compile(r"```(?:json)?(.*)```|<tool_call>(.*)</tool_call>", re.DOTALL | re.IGNORECASE)
_WANTS_STRUCTURE = ("list_type", "dict_type", "model_type")
_MAX_DEPTH = 6


def read_answer(text: str, answer_type: type[A]) -> A | None:
    value = _unquoted(text)
    # A call to the answer's tool, written out as text.
    if isinstance(value, dict) and set(value) in ({"name", "arguments"}, {"name", "parameters"}):
        value = value.get("arguments", value.get("parameters"))
    holder = [value]
    for _ in range(_MAX_DEPTH):
        try:
            return answer_type.model_validate_json(json.dumps(holder[0]))
        except ValidationError as error:
            for problem in error.errors(include_url=False):
                if problem["type"] not in _WANTS_STRUCTURE or not isinstance(problem["input"], str):
                    return None
                _put(holder, (0, *problem["loc"]), _unquoted(problem["input"]))
    return None


def _unquoted(text: str) -> object:
    """The JSON value in the text, or else the text."""
    wrapped = _WRAPPED.fullmatch(text.strip())
    try:
        return json.loads((wrapped[1] or wrapped[2] or "") if wrapped else text, strict=False)
    except (ValueError, RecursionError):
        return text


def _put(container: Any, path: tuple[int | str, ...], value: object) -> None:
    for step in path[:-1]:
        container = container[step]
    container[path[-1]] = value
