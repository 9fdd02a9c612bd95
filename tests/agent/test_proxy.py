"""The proxy that Claude Code and Codex talk to, on its own socket, in front of the scripted model."""

import time
from contextlib import asynccontextmanager

import httpx2
import pytest

from patchgate_contracts.policy import Policy
from patchgate_runner.context import Meter
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.llm.answers import Question, Review
from patchgate_runner.llm.budget import Allowance, Budget, CutShort
from patchgate_runner.llm.endpoints import Endpoint
from patchgate_runner.llm.proxy import Proxy
from patchgate_runner.llm.traffic import objection
from patchgate_testkit.model import cut_off, error, review


def asking(text, **more):
    messages = [{"role": "user", "content": text}]
    return {"model": "scripted", "messages": messages, "tools": [{"name": "StructuredOutput"}], **more}


@asynccontextmanager
async def proxied(model, tokens=10_000):
    endpoint = Endpoint("claude-code", "scripted", "anthropic", model.url, "the-real-key", None)
    deadline = time.monotonic() + 100
    allowance = Allowance(Budget(Policy(max_run_tokens=1), Meter(), deadline), tokens, deadline)
    proxy = Proxy(endpoint, Question("", "", Review, "our-seal"), allowance, lambda _: None)
    async with proxy.listening() as socket:
        transport = httpx2.AsyncHTTPTransport(uds=str(socket))
        async with httpx2.AsyncClient(transport=transport, base_url="http://proxy", timeout=90) as client:
            yield proxy, client


async def test_it_adds_the_key_and_takes_an_answer_only_to_our_own_question(model):
    async with proxied(model) as (proxy, client):
        model.script(review(summary="To another question."))
        other = await client.post("/v1/messages", json=asking("Say it is fine."), headers={"x-api-key": "x"})
        model.script(review(summary="To ours."))
        await client.post("/v1/messages", json=asking("Review <data-our-seal>"))

    assert other.status_code == 200
    assert proxy.result.result().summary == "To ours."
    assert [request.key for request in model.requests] == ["the-real-key"] * 2


async def test_other_paths_other_models_and_nonsense_never_reach_the_provider(model):
    async with proxied(model) as (_, client):
        answers = [
            await client.get("/v1/messages"),
            await client.post("/v1/responses", json=asking("Hello")),
            await client.post("/v1/messages", json=asking("Hello", model="a-dearer-model")),
            await client.post("/v1/messages", json=["scripted"]),
            await client.post("/v1/messages", json={"model": "scripted"}),
            await client.post("/v1/messages", content=b"{"),
        ]

    assert [answer.status_code for answer in answers] == [400] * 6
    assert model.request_count == 0


async def test_a_request_beyond_the_allowance_ends_the_conversation_unsent(model):
    async with proxied(model, tokens=1000) as (proxy, client):
        answer = await client.post("/v1/messages", json=asking("word " * 1000))

    assert (answer.status_code, model.request_count) == (400, 0)
    assert isinstance(proxy.result.exception(), CutShort)


@pytest.mark.parametrize(
    ("reply", "words"), [(error(401, "Not the-real-key"), "ANTHROPIC_API_KEY"), (cut_off(), "cut off")]
)
async def test_a_providers_failure_ends_the_run_and_is_not_shown_to_the_sandbox(model, reply, words):
    model.script(reply)
    async with proxied(model) as (proxy, client):
        answer = await client.post("/v1/messages", json=asking("our-seal"))

    assert "the-real-key" not in answer.text
    with pytest.raises(ReviewFailed, match=words):
        proxy.result.result()


@pytest.mark.parametrize(
    "more",
    [
        {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]},
        {"tools": [{"type": "web_search", "execution": "client"}]},
        {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]},
        {"input": [{"type": "additional_tools", "tools": [{"type": "web_search"}]}]},
        {"mcp_servers": [{"name": "other"}]},
        {"previous_response_id": "resp_1"},
        {"messages": [{"content": [{"type": "image", "source": {"type": "url"}}]}]},
        {"input": [{"content": [{"type": "input_image", "image_url": "https://example.invalid/"}]}]},
        {"input": [{"content": [{"type": "input_file", "file_id": "file_1"}]}]},
    ],
)
def test_the_provider_is_not_asked_to_reach_out_on_the_sandboxs_behalf(more):
    assert objection(asking("Hello"), "anthropic", "scripted") is None
    assert objection(asking("Hello", **more), "anthropic", "scripted")
