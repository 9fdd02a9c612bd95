"""Structured logs, each line carrying the ids of the work in hand."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType

from opentelemetry import trace

from patchgate_runtime.redaction import redact

_ids: ContextVar[Mapping[str, str]] = ContextVar("log_ids", default=MappingProxyType({}))


@contextmanager
def logged_as(**ids: str | None) -> Iterator[None]:
    """Adds ids, such as `issue` and `cycle`, to every line logged inside."""
    token = _ids.set({**_ids.get(), **{name: value for name, value in ids.items() if value}})
    try:
        yield
    finally:
        _ids.reset(token)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        ids = dict(_ids.get())
        if (current := trace.get_current_span().get_span_context()).is_valid:
            ids["trace"] = trace.format_trace_id(current.trace_id)
        at = datetime.fromtimestamp(record.created, UTC)
        level, message = record.levelname.lower(), redact(super().format(record))
        if self._as_json:
            return json.dumps({"at": at.isoformat(), "level": level, "message": message, **ids})
        labels = " ".join(f"{name}={value}" for name, value in ids.items())
        return f"{at.astimezone():%H:%M:%S} {level:<7} {message}  {labels}".rstrip()


def configure_logging(level: str, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("", "_runtime", "_gateway", "_policy", "_cycles", "_runner", "_publisher"):
        logging.getLogger(f"patchgate{package}").setLevel(level.upper())
