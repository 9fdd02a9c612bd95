"""Writes a reply as each protocol has it: whole, or as a stream of events."""

import json
import secrets
from collections.abc import Iterator
from contextlib import suppress

from patchgate_testkit.model.conversation import Conversation, Json
from patchgate_testkit.model.replies import Error, Text, ToolCall

_CREATED = 1_700_000_000
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def whole(conversation: Conversation, reply: Text | ToolCall) -> Json:
    write = {"messages": _message, "chat": _completion, "responses": _response}[conversation.protocol]
    return write(conversation, reply)


def events(conversation: Conversation, reply: Text | ToolCall) -> list[bytes]:
    body = whole(conversation, reply)
    if conversation.protocol == "chat":
        return [f"data: {data}\n\n".encode() for data in (*map(json.dumps, _chunks(body)), "[DONE]")]
    stream = _message_events(body, reply) if conversation.protocol == "messages" else _response_events(body)
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in stream]


def failure(error: Error) -> Json:
    kind = _ERROR_TYPES.get(error.status, "api_error")
    return {"type": "error", "error": {"type": kind, "message": error.message}}


def _new(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"


def _tokens(conversation: Conversation, reply: Text | ToolCall) -> tuple[int, int]:
    """A token for every four bytes, each way."""
    said = reply.text if isinstance(reply, Text) else reply.arguments
    read = conversation.size // 4 if reply.input_tokens is None else reply.input_tokens
    return read, len(said) // 4 + 1


def _message(conversation: Conversation, reply: Text | ToolCall) -> Json:
    block: Json
    if isinstance(reply, Text):
        block, stop = {"type": "text", "text": reply.text}, "refusal" if reply.refusal else "end_turn"
    else:
        block, stop = {"type": "tool_use", "id": _new("toolu"), "name": reply.name, "input": {}}, "tool_use"
        with suppress(ValueError):
            block["input"] = json.loads(reply.arguments)
    read, written = _tokens(conversation, reply)
    return {
        "id": _new("msg"),
        "type": "message",
        "role": "assistant",
        "model": conversation.model,
        "content": [block],
        "stop_reason": "max_tokens" if reply.cut_off else stop,
        "stop_sequence": None,
        "usage": {"input_tokens": read, "output_tokens": written},
    }


def _message_events(message: Json, reply: Text | ToolCall) -> Iterator[Json]:
    block, usage = message["content"][0], message["usage"]
    if isinstance(reply, Text):
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": reply.text}
    else:
        empty, delta = {**block, "input": {}}, {"type": "input_json_delta", "partial_json": reply.arguments}
    opening: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": opening}
    yield {"type": "content_block_start", "index": 0, "content_block": empty}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": message["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": usage["output_tokens"]},
    }
    yield {"type": "message_stop"}


def _completion(conversation: Conversation, reply: Text | ToolCall) -> Json:
    message: Json
    if isinstance(reply, Text):
        message, stop = {"role": "assistant", "refusal" if reply.refusal else "content": reply.text}, "stop"
    else:
        function = {"name": reply.name, "arguments": reply.arguments}
        calls = [{"index": 0, "id": _new("call"), "type": "function", "function": function}]
        message, stop = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    read, written = _tokens(conversation, reply)
    return {
        "id": _new("chatcmpl"),
        "object": "chat.completion",
        "created": _CREATED,
        "model": conversation.model,
        "choices": [{"index": 0, "message": message, "finish_reason": "length" if reply.cut_off else stop}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def _chunks(completion: Json) -> Iterator[Json]:
    choice = completion["choices"][0]
    chunk = {**completion, "object": "chat.completion.chunk", "usage": None}
    yield {**chunk, "choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield {**chunk, "choices": [], "usage": completion["usage"]}


def _item(conversation: Conversation, reply: Text | ToolCall) -> Json:
    if isinstance(reply, Text):
        said: Json = {"type": "output_text", "text": reply.text, "annotations": []}
        content = [{"type": "refusal", "refusal": reply.text} if reply.refusal else said]
        return {"type": "message", "id": _new("msg"), "role": "assistant", "content": content}
    tool = conversation.tools.get(reply.name, {})
    call = {"call_id": _new("call"), "name": reply.name}
    if "namespace" in tool:
        call["namespace"] = tool["namespace"]
    if tool.get("type") == "custom":
        return {"type": "custom_tool_call", "id": _new("ctc"), "input": reply.arguments, **call}
    return {"type": "function_call", "id": _new("fc"), "arguments": reply.arguments, **call}


def _response(conversation: Conversation, reply: Text | ToolCall) -> Json:
    read, written = _tokens(conversation, reply)
    status = "incomplete" if reply.cut_off else "completed"
    return {
        "id": _new("resp"),
        "object": "response",
        "created_at": _CREATED,
        "model": conversation.model,
        "status": status,
        "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
        "output": [{**_item(conversation, reply), "status": status}],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        },
    }


def _response_events(response: Json) -> Iterator[Json]:
    item = response["output"][0]
    at = {"output_index": 0, "item_id": item["id"]}
    opening: Json = {
        **response,
        "status": "in_progress",
        "incomplete_details": None,
        "output": [],
        "usage": None,
    }
    middle: list[Json]
    if item["type"] == "message" and (refusal := item["content"][0].get("refusal")):
        empty, at = {**item, "content": []}, {**at, "content_index": 0}
        middle = [
            {"type": "response.refusal.delta", **at, "delta": refusal},
            {"type": "response.refusal.done", **at, "refusal": refusal},
        ]
    elif item["type"] == "message":
        part, at = item["content"][0], {**at, "content_index": 0}
        empty = {**item, "content": []}
        middle = [
            {"type": "response.content_part.added", **at, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **at, "delta": part["text"], "logprobs": []},
            {"type": "response.output_text.done", **at, "text": part["text"], "logprobs": []},
        ]
    elif item["type"] == "function_call":
        empty = {**item, "arguments": ""}
        middle = [{"type": "response.function_call_arguments.delta", **at, "delta": item["arguments"]}]
    else:
        empty = {**item, "input": ""}
        middle = [{"type": "response.custom_tool_call_input.delta", **at, "delta": item["input"]}]
    stream: list[Json] = [
        {"type": "response.created", "response": opening},
        {"type": "response.output_item.added", "output_index": 0, "item": {**empty, "status": "in_progress"}},
        *middle,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{response['status']}", "response": response},
    ]
    for number, event in enumerate(stream):
        yield {**event, "sequence_number": number}
