"""The scripted model, as the vendors' own clients see it."""

import asyncio
import json

import httpx2
import pytest

from patchgate_testkit.model import ScriptedModel, call, error, say, stall
from tests.support.waiting import until

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
async def model():
    async with ScriptedModel(keep=2).serving() as model:
        yield model


@pytest.fixture
async def chat(model):
    async with httpx2.AsyncClient(base_url=model.url, timeout=90) as client:
        yield lambda messages=HELLO: client.post(
            "/v1/chat/completions", json={"model": "m", "messages": messages}
        )


def said(response):
    return response.json()["choices"][0]["message"]["content"]


async def test_anthropics_client_assembles_a_streamed_tool_call(model):
    from anthropic import AsyncAnthropic

    model.script(call("look", path="a.py"))
    async with (
        AsyncAnthropic(base_url=model.url, api_key="key") as client,
        client.messages.stream(model="m", max_tokens=10, messages=HELLO) as stream,
    ):
        message = await stream.get_final_message()

    assert [(block.name, block.input) for block in message.content] == [("look", {"path": "a.py"})]
    assert message.usage.input_tokens == model.requests[0].size // 4


async def test_openais_client_assembles_streams_of_both_kinds(model):
    from openai import AsyncOpenAI

    model.interject(call("look", path="a.py"), say("Hi"))
    async with AsyncOpenAI(base_url=f"{model.url}/v1", api_key="key") as client:
        async with client.chat.completions.stream(model="m", messages=HELLO) as stream:
            completion = await stream.get_final_completion()
        async with client.responses.stream(model="m", input="Hello") as stream:
            response = await stream.get_final_response()

    assert json.loads(completion.choices[0].message.tool_calls[0].function.arguments) == {"path": "a.py"}
    assert response.output_text == "Hi"
    assert [request.prompts for request in model.requests] == [["Hello"], ["Hello"]]


async def test_each_conversation_has_its_own_place_in_the_script_and_the_record_is_bounded(model, chat):
    model.script(say("first"), say("later"))
    longer = [*HELLO, {"role": "assistant", "content": "first"}, *HELLO]

    answers = [said(await chat(messages)) for messages in (longer, HELLO, longer * 2)]

    assert answers == ["later", "first", "later"]
    assert model.request_count == 3
    assert [(request.turn, request.step) for request in model.requests] == [(0, 0), (2, 0)]


async def test_a_held_request_gets_the_script_that_stands_at_its_release(model, chat):
    model.hold()
    waiting = asyncio.create_task(chat())
    await until(lambda: model.held == 1)

    model.script(say("released"))
    model.release()

    assert said(await waiting) == "released"


async def test_a_stall_lasts_until_the_client_leaves(model, chat):
    model.script(stall())
    waiting = asyncio.create_task(chat())
    await until(lambda: model.held == 1)

    waiting.cancel()

    await until(lambda: model.held == 0)


async def test_an_interjected_error_is_given_once(model, chat):
    model.interject(error(429, retry_after_s=7))

    refused, answered = await chat(), await chat()

    assert (refused.status_code, refused.headers["retry-after"], answered.status_code) == (429, "7", 200)
