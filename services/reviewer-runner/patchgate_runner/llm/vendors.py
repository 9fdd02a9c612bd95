"""The built-in agent's connection to each vendor's API. Only the library of the one in use is imported."""

import asyncio
import ssl
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache

import httpx2
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_core import to_json

from patchgate_runner.llm.calls import SILENCE_S
from patchgate_runner.llm.providers import Endpoint

Fit = Callable[[ModelRequestParameters], ModelRequestParameters]


@lru_cache(maxsize=16)
def model_at(endpoint: Endpoint, _loop: asyncio.AbstractEventLoop | None) -> Model:
    """Kept for its connections, which belong to one event loop."""
    model = _connect(endpoint)
    model.customize_request_parameters = _once(model.customize_request_parameters)  # type: ignore[method-assign,assignment]
    return model


def _once(fit: Fit) -> Fit:
    """Our tools never change, yet their schemas would be fitted to the vendor twice for each request."""
    fitted: dict[bytes, ModelRequestParameters] = {}

    def remembered(asked: ModelRequestParameters) -> ModelRequestParameters:
        tools = [(tool.name, tool.strict) for tool in (*asked.function_tools, *asked.output_tools)]
        answers = [tool.parameters_json_schema for tool in asked.output_tools]
        key = to_json([tools, answers, asked.output_object])
        known = fitted.get(key) or fitted.setdefault(key, fit(asked))
        return replace(
            asked,
            function_tools=known.function_tools,
            output_tools=known.output_tools,
            output_object=known.output_object,
        )

    return remembered


def _connect(endpoint: Endpoint) -> Model:
    http = httpx2.AsyncClient(
        verify=_trust(),
        timeout=httpx2.Timeout(SILENCE_S, connect=15),
        limits=httpx2.Limits(keepalive_expiry=4),
    )
    if endpoint.vendor == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        claude = AsyncAnthropic(api_key=endpoint.key, base_url=endpoint.url, http_client=http, max_retries=0)
        return AnthropicModel(
            endpoint.model, provider=AnthropicProvider(anthropic_client=claude), settings={"cache": True}
        )
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel, OpenAIResponsesModelSettings
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(api_key=endpoint.key, base_url=endpoint.url, http_client=http, max_retries=0)
    provider = OpenAIProvider(openai_client=client)
    if endpoint.provider == "openai-chat":
        return OpenAIChatModel(endpoint.model, provider=provider)
    settings = OpenAIResponsesModelSettings(openai_store=False, cache=True)
    return OpenAIResponsesModel(endpoint.model, provider=provider, settings=settings)


@cache
def _trust() -> ssl.SSLContext:
    return httpx2.create_ssl_context()
