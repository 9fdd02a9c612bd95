"""The built-in agent: a pydantic-ai loop in the runner, whose tools act in the sandbox."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Generic

import pydantic_ai
from pydantic_ai import (
    Agent,
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    TextPart,
    Tool,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    UsageLimits,
    UserPromptPart,
)
from pydantic_ai.exceptions import AgentRunError, ModelRequestRejectedError, UserError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings

from patchgate_runner.context import ReviewContext
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.core.wording import excerpt
from patchgate_runner.llm.answers import A, Question, Review, SecondLook
from patchgate_runner.llm.briefing import prompt_file
from patchgate_runner.llm.budget import CHARS_PER_TOKEN, Allowance, CutShort
from patchgate_runner.llm.calls import CUT_OFF, CallFailed, call_model, refused
from patchgate_runner.llm.endpoints import Endpoint
from patchgate_runner.llm.prices import priced
from patchgate_runner.llm.quoting import read_answer
from patchgate_runner.llm.tools import TOOLS, ToolContext
from patchgate_runner.llm.truncation import PromptMeter
from patchgate_runner.llm.vendors import connection_to
from patchgate_runner.sandbox.protocol import Log

# The banner would also look for updates over the network.
pydantic_ai.BANNER_ENABLED = False


async def ask_model(
    endpoint: Endpoint, question: Question[A], context: ReviewContext, allowance: Allowance
) -> A:
    async with ToolContext(context, allowance.answer_by) as checkout:
        model = _Metered(endpoint, question, allowance, context.log)
        converse = partial(
            _agent(question.answer_type).run,
            instructions=question.instructions,
            model=model,
            deps=checkout,
            usage_limits=UsageLimits(request_limit=None),
            infer_name=False,
        )
        try:
            result = await converse(question.prompt)
            text, matters = await model.untold()
            if matters:
                result = await converse(text, message_history=result.all_messages())
        except (UserError, ModelRequestRejectedError) as error:
            raise ReviewFailed(
                f"{endpoint.provider} cannot use {endpoint.model}: {error} Choose another provider or model."
            ) from None
        except AgentRunError as error:
            context.log(f"The model's answer could not be used: {str(error)[:1000]}")
            if allowance.prompt_was_cut:
                raise CutShort("cut") from None
            raise ReviewFailed(
                f"{endpoint.model} did not answer in the form that it was asked for, even when told so. "
                "Retry, or choose a model that can call tools."
            ) from None
    answer: A = result.output
    return answer


async def greet(endpoint: Endpoint) -> None:
    """Makes one tiny request that offers a tool. Raises CallFailed."""
    tool = ToolDefinition(name="ok", parameters_json_schema={"type": "object", "properties": {}})
    await connection_to(endpoint, asyncio.get_running_loop()).request(
        [ModelRequest.user_text_prompt("Call the tool ok.")],
        ModelRequestParameters(function_tools=[tool]),
        lambda _: None,
    )


def prepare(endpoint: Endpoint) -> None:
    connection_to(endpoint, None)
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


class _Metered(WrapperModel, Generic[A]):
    """The model as one conversation sees it: every request is admitted, and then paid for."""

    def __init__(self, endpoint: Endpoint, question: Question[A], allowance: Allowance, log: Log) -> None:
        self._connection = connection_to(endpoint, asyncio.get_running_loop())
        super().__init__(self._connection.model)
        self._endpoint, self._question, self._allowance, self._log = endpoint, question, allowance, log
        self._size = len(question.instructions) + endpoint.overhead
        self._prompts, self._late = PromptMeter(), question.late

    async def untold(self) -> tuple[str, bool]:
        late, self._late = self._late, None
        return await late.text() if late else ("", False)

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        assert isinstance(messages[-1], ModelRequest)
        # A model that is told to answer now gets no later chance.
        if self._late and (self._late.is_ready() or self._allowance.hurried):
            messages[-1].parts = [*messages[-1].parts, UserPromptPart((await self.untold())[0])]
        allowance, added = self._allowance, _text_of(messages[-1].parts)
        self._size += len(added)
        allowance.admit(self._size)
        call = partial(self._call, messages, model_request_parameters)
        response = await call_model(call, self._endpoint, allowance, self._log)
        self.wrapped = self._connection.model
        used = response.usage
        # Some compatible servers report no usage, and the cap must hold for them too.
        read = used.input_tokens or self._size // CHARS_PER_TOKEN
        allowance.spend(
            priced(self._endpoint, read, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
        )
        self._size = (read + used.output_tokens) * CHARS_PER_TOKEN
        if allowance.hurried != "context":
            # Some gateways leave cached tokens out of the total.
            total = used.input_tokens + used.cache_read_tokens + used.cache_write_tokens
            allowance.prompt_was_cut |= self._prompts.was_cut(added, total, used.output_tokens)
        if response.finish_reason == "content_filter":
            raise refused(self._endpoint, str((response.provider_details or {}).get("refusal", "")))
        if response.finish_reason == "length":
            raise ReviewFailed(CUT_OFF)
        return self._unquoted(response, model_request_parameters)

    async def _call(
        self, messages: list[ModelMessage], parameters: ModelRequestParameters, kept: int | None
    ) -> ModelResponse:
        *history, latest = [_shortened(message, kept) for message in messages] if kept else messages
        assert isinstance(latest, ModelRequest)
        if self._allowance.hurried:
            latest = replace(latest, parts=[*latest.parts, UserPromptPart(prompt_file("last_call"))])
        response = await self._connection.request([*history, latest], parameters, self._log)
        if (response.provider_details or {}).get("finish_reason") == "model_context_window_exceeded":
            used = response.usage
            counts = (used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens)
            self._allowance.spend(priced(self._endpoint, *counts))
            raise CallFailed(200, "", known_cause="context")
        return response

    def _unquoted(self, response: ModelResponse, asked: ModelRequestParameters) -> ModelResponse:
        """Puts an answer that is right but for its quoting into the form that was asked for."""
        calls = response.tool_calls
        parameters = asked if calls else self.prepare_request(None, asked)[1]
        tool = next((tool.name for tool in parameters.output_tools), None)
        if calls and [call.tool_name for call in calls] != [tool]:
            return response
        text = calls[0].args_as_json_str() if calls else response.text or ""
        if (answer := read_answer(text, self._question.answer_type)) is None:
            return response
        plain = answer.model_dump_json()
        return replace(response, parts=[ToolCallPart(tool, plain) if tool else TextPart(plain)])


def _text_of(parts: Sequence[ModelRequestPart]) -> str:
    return "\n".join(str(getattr(part, "content", "")) for part in parts)


def _shortened(message: ModelMessage, kept: int) -> ModelMessage:
    if isinstance(message, ModelResponse):
        return message
    parts = [
        ToolReturnPart(part.tool_name, excerpt(str(part.content), kept), part.tool_call_id)
        if isinstance(part, ToolReturnPart)
        else part
        for part in message.parts
    ]
    return replace(message, parts=parts)
