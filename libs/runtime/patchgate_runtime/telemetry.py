"""Traces. Each cycle is one trace, whose id follows from the cycle's, so it needs no state to survive."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Attribute = str | int | float | bool

_PROPAGATOR = TraceContextTextMapPropagator()
# Several services may share a process, so the tracer follows the task and is not global.
_tracer: ContextVar[trace.Tracer | None] = ContextVar("tracer", default=None)
chosen_ids: ContextVar[tuple[int, int] | None] = ContextVar("chosen_ids", default=None)


@contextmanager
def tracing(service: str) -> Iterator[None]:
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")):
        yield
        return
    from patchgate_runtime.otlp import provider_for

    provider = provider_for(service)
    token = _tracer.set(provider.get_tracer("patchgate"))
    try:
        yield
    finally:
        _tracer.reset(token)
        provider.shutdown()


@contextmanager
def span(name: str, *, parent: str | None = None, **attributes: Attribute) -> Iterator[trace.Span]:
    """`parent` is a W3C traceparent. Attributes hold ids and counts, never text from a user or a model."""
    within = _PROPAGATOR.extract({"traceparent": parent}) if parent else None
    with _started(name, within, [], attributes) as started:
        yield started


@contextmanager
def cycle_span(cycle_id: str, name: str, **attributes: Attribute) -> Iterator[trace.Span]:
    """A span in the cycle's trace, linked to the webhook or request that caused it if that is elsewhere."""
    trace_id, root_id = _ids(cycle_id)
    cause = trace.get_current_span().get_span_context()
    within, links = None, []
    if cause.trace_id != trace_id:
        root = trace.SpanContext(trace_id, root_id, is_remote=True, trace_flags=trace.TraceFlags(1))
        within = trace.set_span_in_context(trace.NonRecordingSpan(root))
        links = [trace.Link(cause)] if cause.is_valid else []
    with _started(name, within, links, {**attributes, "cycle": cycle_id}) as started:
        yield started


def begin_cycle(cycle_id: str, **attributes: Attribute) -> None:
    """Emits the root span that the cycle's other spans hang from."""
    token = chosen_ids.set(_ids(cycle_id))
    with _started("cycle", context.Context(), [], {**attributes, "cycle": cycle_id}):
        chosen_ids.reset(token)


def trace_id_of(cycle_id: str) -> str:
    return trace.format_trace_id(_ids(cycle_id)[0])


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")


def _ids(cycle_id: str) -> tuple[int, int]:
    digest = hashlib.sha256(cycle_id.encode()).digest()
    return int.from_bytes(digest[:16]), int.from_bytes(digest[16:24])


@contextmanager
def _started(
    name: str, within: context.Context | None, links: list[trace.Link], attributes: dict[str, Attribute]
) -> Iterator[trace.Span]:
    tracer = _tracer.get()
    if tracer is None:
        yield trace.INVALID_SPAN
        return
    named = {f"patchgate.{key}": value for key, value in attributes.items()}
    with tracer.start_as_current_span(
        name, within, attributes=named, links=links, record_exception=False, set_status_on_exception=False
    ) as started:
        try:
            yield started
        except Exception as error:
            # An exception's text can quote a prompt or a secret, so only its type is kept.
            started.set_status(trace.StatusCode.ERROR, type(error).__name__)
            raise
