"""The built-in agent: a pydantic-ai loop in the runner, whose tools act in the sandbox."""

import asyncio
from dataclasses import replace
from functools import cache, partial

import pydantic_ai
from pydantic_ai import Agent, ModelMessage, ModelRequest, ModelResponse, Tool, UsageLimits, UserPromptPart
from pydantic_ai.exceptions import (
    AgentRunError,
    ModelAPIError,
    ModelEmptyResponseError,
    ModelHTTPError,
    ModelRequestRejectedError,
    UserError,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_core import to_json

from patchgate_runner.context import ReviewContext
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.llm.answers import A, Question, Review, SecondLook
from patchgate_runner.llm.briefing import prompt_file
from patchgate_runner.llm.budget import CHARS_PER_TOKEN, Allowance
from patchgate_runner.llm.calls import CUT_OFF, CallFailed, priced, retry
from patchgate_runner.llm.providers import Endpoint
from patchgate_runner.llm.tools import TOOLS, ToolContext
from patchgate_runner.llm.vendors import model_at

# The banner would also look for updates over the network.
pydantic_ai.BANNER_ENABLED = False


async def ask_model(
    endpoint: Endpoint, question: Question[A], context: ReviewContext, allowance: Allowance
) -> A:
    model = _Metered(
        model_at(endpoint, asyncio.get_running_loop()), endpoint, context, allowance, question.size
    )
    async with ToolContext(context, allowance.answer_by) as checkout:
        try:
            result = await _agent(question.answer_type).run(
                question.prompt,
                instructions=question.instructions,
                model=model,
                deps=checkout,
                usage_limits=UsageLimits(request_limit=None),
                infer_name=False,
            )
        except (UserError, ModelRequestRejectedError) as error:
            raise ReviewFailed(
                f"{endpoint.provider} cannot use {endpoint.model}: {error} Choose another provider or model."
            ) from None
        except AgentRunError as error:
            context.log(f"The model's answer could not be used: {str(error)[:1000]}")
            raise ReviewFailed(
                f"{endpoint.model} did not answer in the form that it was asked for, even when told so. "
                "Retry, or choose a model that can call tools."
            ) from None
    answer: A = result.output
    return answer


def prepare(endpoint: Endpoint) -> None:
    model_at(endpoint, None)
    priced(endpoint, 0, 0, 0, 0)
    for answer_type in (Review, SecondLook):
        _agent(answer_type)


@cache
def _agent(answer_type: type[A]) -> Agent[ToolContext, A]:
    # The tools share one checkout, so they take turns.
    tools = [Tool(tool, sequential=True) for tool in TOOLS]
    return Agent(
        output_type=answer_type, deps_type=ToolContext, tools=tools, retries={"tools": 5, "output": 2}
    )


class _Metered(WrapperModel):
    """The model as one conversation sees it: every request is admitted, and then paid for."""

    def __init__(
        self, model: Model, endpoint: Endpoint, context: ReviewContext, allowance: Allowance, size: int
    ) -> None:
        super().__init__(model)
        self._endpoint, self._context, self._allowance = endpoint, context, allowance
        self._size = size + endpoint.overhead

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        *history, latest = messages
        assert isinstance(latest, ModelRequest)
        if history:
            self._size += len(to_json(latest.parts, serialize_unknown=True))
        if self._allowance.admit(self._size):
            latest = replace(latest, parts=[*latest.parts, UserPromptPart(prompt_file("last_call"))])
        call = partial(self._call, [*history, latest], model_settings, model_request_parameters)
        response = await retry(call, self._endpoint, self._allowance.answer_by, self._context.log)
        used = response.usage
        # Some compatible servers report no usage, and the cap must hold for them too.
        read = used.input_tokens or self._size // CHARS_PER_TOKEN
        self._allowance.spend(
            priced(self._endpoint, read, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
        )
        self._size = (read + used.output_tokens) * CHARS_PER_TOKEN
        if response.finish_reason == "length":
            raise ReviewFailed(CUT_OFF)
        return response

    async def _call(
        self, messages: list[ModelMessage], settings: ModelSettings | None, parameters: ModelRequestParameters
    ) -> ModelResponse:
        try:
            return await self.wrapped.request(messages, settings, parameters)
        except ModelHTTPError as error:
            raise CallFailed(error.status_code, str(error.body), error.retry_after) from None
        except (ModelEmptyResponseError, ModelRequestRejectedError):
            raise
        except TypeError:
            # The vendors' clients raise this for JSON of another shape.
            raise CallFailed(None, "what came was not from this kind of API") from None
        except ModelAPIError as error:
            raise CallFailed(None, error.message) from None
