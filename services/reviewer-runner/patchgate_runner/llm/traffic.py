"""Reads what passes through the proxy: whether a request may go on, and what a response says."""

import json
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from patchgate_runner.core.wording import excerpt
from patchgate_runner.llm.endpoints import Vendor

Json = dict[str, Any]

ANSWER_TOOL = "StructuredOutput"
# Each of these has the provider reach the network, or stored data, on the sandbox's behalf.
_FORBIDDEN_FIELDS = (
    "mcp_servers",
    "container",
    "previous_response_id",
    "conversation",
    "background",
    "prompt",
)
_TURNS = {"anthropic": "messages", "openai": "input"}
_LOCAL_TOOLS = (None, "custom", "function", "namespace")


@dataclass
class Heard:
    read: int = 0
    written: int = 0
    cache_read: int = 0
    cache_written: int = 0
    # What the model offered as its final answer, if it did.
    answer: str | None = None
    tool_calls: list[str] = field(default_factory=list)
    cut_off: bool = False
    context_full: bool = False
    # The model's words, which may be none, if it refused.
    refusal: str | None = None
    # Set where the stream ended in an error, or before its end.
    broken: str | None = "The response ended early."


def objection(request: Json, vendor: Vendor, model: str) -> str | None:
    if request.get("model") != model:
        return f"only the model {model} may be used, so the setting must give its full id"
    if name := next((name for name in _FORBIDDEN_FIELDS if request.get(name)), None):
        return f"{name} may not be used"
    content = [request.get(name) for name in ("system", "instructions", "messages", "input")]
    for node in (request, *_objects(content)):
        if not all(map(_is_local, node.get("tools") or [])):
            return "only tools that run in the sandbox may be used"
        if _is_reference(node):
            return "content must be sent whole, not by reference"
    return None if isinstance(request.get(_TURNS[vendor]), list) else f"{_TURNS[vendor]} must be a list"


def with_message(request: Json, vendor: Vendor, text: str) -> Json:
    name = _TURNS[vendor]
    return {**request, name: [*request[name], {"role": "user", "content": text}]}


def with_short_results(request: Json, kept: int) -> Json:
    """A copy in which each tool's result has at most that many characters."""
    copy = deepcopy(request)
    for node in _objects([copy.get(name) for name in _TURNS.values()]):
        kind = str(node.get("type"))
        name = "content" if kind == "tool_result" else "output" if kind.endswith("_call_output") else None
        if name and (result := node.get(name)):
            node[name] = excerpt(result if isinstance(result, str) else json.dumps(result), kept)
    return copy


def hear(vendor: Vendor, body: bytes) -> Heard:
    """`body` is a whole stream of server-sent events."""
    lines = (line.removeprefix(b"data:").strip() for line in body.splitlines() if line.startswith(b"data:"))
    events = [json.loads(line) for line in lines if line.startswith(b"{")]
    heard = _hear_messages(events) if vendor == "anthropic" else _hear_responses(events)
    for event in events:
        if event.get("type") in ("error", "response.failed"):
            heard.broken = json.dumps(event.get("response", event).get("error", event))
    return heard


def _objects(value: object) -> Iterator[Json]:
    """Every object of the protocol, but not the free-form ones: a tool's schema, or its arguments."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node, dict):
            yield node
            waiting += (
                inner for name, inner in node.items() if name not in ("input", "parameters", "input_schema")
            )


def _is_local(tool: Json) -> bool:
    kind = tool.get("type")
    local = kind in _LOCAL_TOOLS or (kind == "tool_search" and tool.get("execution") == "client")
    return local and all(map(_is_local, tool.get("tools") or []))


def _is_reference(node: Json) -> bool:
    remote_image = not str(node.get("image_url") or "data:").startswith("data:")
    named = node.get("file_id") or node.get("file_url")
    return bool(remote_image or named or node.get("type") in ("url", "item_reference"))


def _hear_messages(events: list[Json]) -> Heard:
    heard, names = Heard(), {}
    usage: dict[str, int] = {}
    arguments: dict[int, list[str]] = defaultdict(list)
    for event in events:
        kind, delta = event.get("type"), event.get("delta", {})
        counts = event.get("message", event).get("usage", {})
        usage |= {name: count for name, count in counts.items() if count}
        if kind == "content_block_start" and event["content_block"]["type"] == "tool_use":
            names[event["index"]] = event["content_block"]["name"]
        elif kind == "content_block_delta":
            arguments[event["index"]].append(delta.get("partial_json", ""))
        elif kind == "message_delta":
            stop, heard.broken = delta.get("stop_reason"), None
            heard.cut_off, heard.context_full = stop == "max_tokens", stop == "model_context_window_exceeded"
            heard.refusal = (
                (delta.get("stop_details") or {}).get("explanation") or "" if stop == "refusal" else None
            )
    for index, name in names.items():
        if name == ANSWER_TOOL:
            heard.answer = "".join(arguments[index])
        else:
            heard.tool_calls.append(f"{name} {''.join(arguments[index])}")
    heard.cache_read = usage.get("cache_read_input_tokens", 0)
    heard.cache_written = usage.get("cache_creation_input_tokens", 0)
    heard.read = usage.get("input_tokens", 0) + heard.cache_read + heard.cache_written
    heard.written = usage.get("output_tokens", 0)
    return heard


def _hear_responses(events: list[Json]) -> Heard:
    heard = Heard()
    for event in events:
        kind, item = event.get("type"), event.get("item", {})
        if kind == "response.output_item.done" and item["type"].endswith("_call"):
            heard.tool_calls.append(f"{item.get('name')} {item.get('arguments') or item.get('input')}")
        elif kind == "response.output_item.done" and item["type"] == "message":
            heard.refusal = next((part["refusal"] for part in item["content"] if "refusal" in part), None)
            if item.get("phase") != "commentary":
                heard.answer = "".join(part.get("text", "") for part in item["content"])
        elif kind in ("response.completed", "response.incomplete"):
            usage = event["response"].get("usage") or {}
            heard.read, heard.written = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
            heard.cache_read = (usage.get("input_tokens_details") or {}).get("cached_tokens", 0)
            heard.cut_off, heard.broken = kind == "response.incomplete", None
            if (event["response"].get("incomplete_details") or {}).get("reason") == "content_filter":
                heard.refusal = ""
    if heard.tool_calls:
        # Bound to a schema, a model also words its remarks between tool calls as answers.
        heard.answer = None
    return heard
