"""The OpenTelemetry SDK, which is only loaded when there is somewhere to send traces."""

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator

from patchgate_runtime.telemetry import chosen_ids


class _ChosenOrRandom(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return chosen[0] if (chosen := chosen_ids.get()) else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return chosen[1] if (chosen := chosen_ids.get()) else super().generate_span_id()


def provider_for(service: str) -> TracerProvider:
    resource = Resource.create({"service.name": f"patchgate-{service}"})
    provider = TracerProvider(resource=resource, id_generator=_ChosenOrRandom(), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider
