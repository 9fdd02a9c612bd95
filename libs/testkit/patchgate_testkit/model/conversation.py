"""A request in any of the three protocols, read into one shape."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, takewhile
from typing import Any, Literal

Protocol = Literal["messages", "chat", "responses"]
Speaker = Literal["system", "user", "assistant", "tool"]
Json = dict[str, Any]


@dataclass(frozen=True)
class Conversation:
    protocol: Protocol
    key: str
    body: Json
    size: int
    said: tuple[tuple[Speaker, str], ...]
    # What the client offers, by name.
    tools: dict[str, Json]

    @classmethod
    def read(cls, protocol: Protocol, key: str, body: Json, size: int) -> "Conversation":
        reader = {"messages": _messages, "chat": _chat, "responses": _responses}[protocol]
        late_tools = [tool for item in _input(body) for tool in item.get("tools", [])]
        tools = dict(_named([*body.get("tools", []), *late_tools]))
        return cls(protocol, key, body, size, tuple(reader(body)), tools)

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def system(self) -> str:
        return "\n".join(self._by("system"))

    @property
    def prompts(self) -> list[str]:
        return self._by("user")

    @property
    def tool_results(self) -> list[str]:
        return self._by("tool")

    @property
    def text(self) -> str:
        """Everything that the model has been told, and has said."""
        return "\n".join(text for _, text in self.said)

    @property
    def turn(self) -> int:
        """How often the model has replied so far."""
        return _replies(iter(self.said))

    @property
    def step(self) -> int:
        """How often it has replied since the last prompt. A resumed session starts again from 0."""
        return _replies(takewhile(lambda said: said[0] != "user", reversed(self.said)))

    @property
    def is_second_look(self) -> bool:
        """Whether patchgate is asking for a finding to be refuted, and not for a review."""
        return any("# Second look" in text for text in (self.system, *self.prompts))

    @property
    def earlier_findings(self) -> list[str]:
        """The ids of the agent's own findings on which patchgate is asking for a ruling."""
        return re.findall(r"^id: (agent-\w+)$", "\n".join(self.prompts), re.MULTILINE)

    def _by(self, speaker: Speaker) -> list[str]:
        return [text for who, text in self.said if who == speaker]


def _replies(said: Iterator[tuple[Speaker, str]]) -> int:
    return sum(who == "assistant" for who, _ in groupby(who for who, _ in said))


def _named(tools: list[Json]) -> Iterator[tuple[str, Json]]:
    for tool in tools:
        if tool.get("type") == "namespace":
            yield from ((name, {**inner, "namespace": tool["name"]}) for name, inner in _named(tool["tools"]))
        elif name := tool.get("function", tool).get("name"):
            yield name, tool


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _speaker(role: str) -> Speaker:
    speakers: dict[str, Speaker] = {"user": "user", "assistant": "assistant", "tool": "tool"}
    return speakers.get(role, "system")


def _messages(body: Json) -> Iterator[tuple[Speaker, str]]:
    yield "system", _text(body.get("system"))
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        results = [block for block in blocks if block["type"] == "tool_result"]
        yield from (("tool", _text(result.get("content"))) for result in results)
        text = _text(message["content"])
        if not results:
            yield _speaker(message["role"]), text
        elif text:
            # Text beside a tool's result is a reminder from the client, and no new prompt.
            yield "system", text


def _chat(body: Json) -> Iterator[tuple[Speaker, str]]:
    for message in body["messages"]:
        yield _speaker(message["role"]), _text(message.get("content"))


def _input(body: Json) -> list[Json]:
    given = body.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _responses(body: Json) -> Iterator[tuple[Speaker, str]]:
    yield "system", _text(body.get("instructions"))
    for item in _input(body):
        kind = item.get("type", "message")
        if kind == "message":
            yield _speaker(item["role"]), _text(item["content"])
        elif kind.endswith("_call_output"):
            yield "tool", _text(item["output"])
        elif kind.endswith("_call"):
            yield "assistant", ""
