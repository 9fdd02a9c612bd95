"""The built-in agent's connection to each vendor's API. Only the library of the one in use is imported."""

import asyncio
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import httpx2
from pydantic_ai import ModelMessage, ModelResponse
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelContextWindowExceededError,
    ModelEmptyResponseError,
    ModelHTTPError,
    ModelInvalidResponseError,
    ModelQuotaExceededError,
    ModelRequestRejectedError,
    UserError,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.settings import ModelSettings

from patchgate_runner.llm.calls import SILENCE_S, CallFailed, Cause
from patchgate_runner.llm.endpoints import Endpoint
from patchgate_runner.llm.shapes import Feature, to_drop
from patchgate_runner.sandbox.protocol import Log

if TYPE_CHECKING:
    from openai import AsyncOpenAI

# The compatible services whose models pydantic-ai has profiles for, by its name for each.
_SERVICES = {
    "api.openai.com": "openai",
    "api.cerebras.ai": "cerebras",
    "api.deepseek.com": "deepseek",
    "api.fireworks.ai": "fireworks",
    "api.moonshot.ai": "moonshotai",
    "api.sambanova.ai": "sambanova",
    "api.together.xyz": "together",
    "api.z.ai": "zai",
    "dashscope-intl.aliyuncs.com": "alibaba",
    "openrouter.ai": "openrouter",
}
_CAUSES: dict[type[Exception], Cause] = {
    ModelContextWindowExceededError: "context",
    ModelQuotaExceededError: "quota",
}


@lru_cache(maxsize=16)
def connection_to(endpoint: Endpoint, _loop: asyncio.AbstractEventLoop | None) -> "Connection":
    """Kept for what it learns and for its sockets, which belong to one event loop."""
    return Connection(endpoint)


class Connection:
    """Sends requests in the fullest shape that the server has taken."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._http = httpx2.AsyncClient(
            timeout=httpx2.Timeout(SILENCE_S, connect=15), limits=httpx2.Limits(keepalive_expiry=4)
        )
        self._dropped: frozenset[Feature] = frozenset()
        self.model = self._model_without(self._dropped)

    async def request(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters, log: Log
    ) -> ModelResponse:
        """Raises CallFailed. A simpler shape is remembered only once it has worked."""
        model, dropped = self.model, self._dropped
        while True:
            try:
                response = await _send(model, messages, parameters, streamed="streaming" not in dropped)
            except CallFailed as failure:
                if not (more := to_drop(failure, self._endpoint, dropped)):
                    raise
                log(f"{self._endpoint.host} refused the request. Trying without: {', '.join(sorted(more))}.")
                dropped |= more
                model = self._model_without(dropped)
            else:
                if dropped > self._dropped:
                    self.model, self._dropped = model, dropped
                return response

    def _model_without(self, dropped: frozenset[Feature]) -> Model:
        profile, settings = ModelProfile(), ModelSettings(cache="caching" not in dropped)
        if "forced tool" in dropped:
            profile["supports_forced_tool_choice"] = False
        if "strict schemas" in dropped:
            profile.update({"supports_json_schema_output": False, "default_structured_output_mode": "tool"})
        if self._endpoint.vendor == "anthropic":
            return self._anthropic(profile, settings)
        return self._openai(profile, settings, dropped)

    def _anthropic(self, profile: ModelProfile, settings: ModelSettings) -> Model:
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        endpoint = self._endpoint
        client = AsyncAnthropic(
            api_key=endpoint.key, base_url=endpoint.url, http_client=self._http, max_retries=0
        )
        provider = AnthropicProvider(anthropic_client=client)
        return AnthropicModel(endpoint.model, provider=provider, profile=profile, settings=settings)

    def _openai(self, common: ModelProfile, settings: ModelSettings, dropped: frozenset[Feature]) -> Model:
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import (
            OpenAIChatModel,
            OpenAIResponsesModel,
            OpenAIResponsesModelSettings,
        )
        from pydantic_ai.profiles.openai import OpenAIModelProfile

        endpoint, profile = self._endpoint, cast(OpenAIModelProfile, common)
        if "strict schemas" in dropped:
            profile["openai_supports_strict_tool_definition"] = False
        if "system role" in dropped:
            profile["openai_system_prompt_role"] = "user"
        client = AsyncOpenAI(
            api_key=endpoint.key, base_url=endpoint.url, http_client=self._http, max_retries=0
        )
        provider = _provider(endpoint, client)
        if endpoint.provider == "openai-chat":
            return OpenAIChatModel(endpoint.model, provider=provider, profile=profile)
        if "encrypted reasoning" in dropped:
            profile["openai_supports_encrypted_reasoning_content"] = False
        if "store" not in dropped:
            cast(OpenAIResponsesModelSettings, settings)["openai_store"] = False
        return OpenAIResponsesModel(endpoint.model, provider=provider, profile=profile, settings=settings)


def _provider(endpoint: Endpoint, client: "AsyncOpenAI") -> "Provider[AsyncOpenAI]":
    """An unknown address with the Responses API is taken for a gateway in front of OpenAI."""
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    if name := _SERVICES.get(endpoint.host, "openai" if endpoint.provider == "openai" else None):
        return infer_provider_class(name)(openai_client=client)  # type: ignore[call-arg]
    return OpenAICompatibleProvider("compatible", openai_client=client)


async def _send(
    model: Model, messages: list[ModelMessage], parameters: ModelRequestParameters, *, streamed: bool
) -> ModelResponse:
    """Streamed, the limit on silence does not cap the time that a whole answer takes."""
    try:
        if not streamed:
            return await model.request(messages, None, parameters)
        async with model.request_stream(messages, None, parameters) as stream:
            async for _ in stream:
                pass
            return stream.get()
    except ModelHTTPError as error:
        cause = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), None)
        raise CallFailed(error.status_code, str(error.body), error.retry_after, cause) from None
    except (ModelRequestRejectedError, UserError) as error:
        raise CallFailed(400, error.message) from None
    except (ModelEmptyResponseError, ModelInvalidResponseError, TypeError):
        # The vendors' clients raise TypeError for JSON of another shape.
        what = "the stream" if streamed else "the response"
        raise CallFailed(200, f"{what} held nothing from this kind of API", known_cause="address") from None
    except ModelAPIError as error:
        raise CallFailed(None, error.message) from None
