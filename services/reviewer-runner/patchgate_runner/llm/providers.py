"""The providers, what each needs from the installation, and the way to put a question to one."""

import asyncio
import os
import shutil
import threading
from collections.abc import Awaitable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol
from urllib.parse import urlsplit

from patchgate_contracts.operations import Diagnosis
from patchgate_contracts.policy import Provider
from patchgate_runner.context import ReviewContext
from patchgate_runner.llm.answers import A, Question
from patchgate_runner.llm.budget import UNPRICED, Allowance
from patchgate_runtime.errors import SetupError

Vendor = Literal["anthropic", "openai"]

_ADDRESSES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_PROGRAMS = {"claude-code": "claude", "codex": "codex"}
TRY_S = 60


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: str
    vendor: Vendor
    url: str
    key: str = field(repr=False)
    program: Path | None

    @property
    def key_variable(self) -> str:
        return f"{self.vendor.upper()}_API_KEY"

    @property
    def url_variable(self) -> str:
        return f"{self.vendor.upper()}_BASE_URL"

    @property
    def overhead(self) -> int:
        """About how many characters each request has beside our question: tools, and a program's prompt."""
        return {"claude-code": 8000, "codex": 52_000}.get(self.provider, 6000)

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Ask(Protocol):
    def __call__(
        self, endpoint: Endpoint, question: Question[A], context: ReviewContext, allowance: Allowance
    ) -> Awaitable[A]:
        """Holds one conversation, in a fresh checkout. Raises CutShort, ReviewFailed or Outage."""
        ...


_loaded: dict[Provider, Ask] = {}
_loading = threading.Lock()


def endpoint_for(provider: Provider, model: str | None) -> Endpoint:
    """Reads the environment. Raises SetupError where something is missing."""
    if not model:
        raise SetupError(f"The provider {provider} needs a model. Write it as {provider}:MODEL.")
    vendor: Vendor = "anthropic" if provider in ("anthropic", "claude-code") else "openai"
    url = os.environ.get(f"{vendor.upper()}_BASE_URL", "").strip().rstrip("/")
    key = os.environ.get(f"{vendor.upper()}_API_KEY", "").strip()
    if vendor == "anthropic":
        # Anthropic's clients add this themselves, and OpenAI's do not, so it is often typed in error.
        url = url.removesuffix("/v1")
    program = _find(_PROGRAMS[provider]) if provider in _PROGRAMS else None
    endpoint = Endpoint(provider, model, vendor, url or _ADDRESSES[vendor], key or "none", program)
    if url and not url.lower().startswith(("http://", "https://")):
        raise SetupError(f"{endpoint.url_variable} must start with http:// or https://.")
    # A server of one's own may need no key.
    if not key and not url:
        raise SetupError(f"{provider}:{model} needs a key. Set {endpoint.key_variable} for the runner.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{endpoint.key_variable} holds a character that no key has. Copy it again.")
    return endpoint


async def asker(endpoint: Endpoint) -> Ask:
    # Importing takes seconds, during which other runs must go on renewing their leases.
    return _loaded.get(endpoint.provider) or await asyncio.to_thread(_load, endpoint)


def diagnose(provider: Provider, model: str | None) -> Diagnosis:
    """Whether a review could start. It uses no network, so it cannot tell whether the key is right."""
    if provider == "checks":
        return Diagnosis(name="model", ok=True, detail="No model: reviews run the checks and the test audit.")
    try:
        endpoint = endpoint_for(provider, model)
    except SetupError as error:
        return Diagnosis(name="model", ok=False, detail=str(error))
    from patchgate_runner.llm.prices import priced

    through = f", through {endpoint.program}" if endpoint.program else ""
    caveat = f". {UNPRICED}" if priced(endpoint, 0, 0, 0, 0).cost_usd is None else ""
    return Diagnosis(name="model", ok=True, detail=f"{provider}:{model} at {endpoint.host}{through}{caveat}")


async def try_model(provider: Provider, model: str | None) -> str | None:
    """Makes one tiny request. Returns the problem with its remedy, or None if the model answered."""
    if provider == "checks":
        return None
    try:
        endpoint = endpoint_for(provider, model)
    except SetupError as error:
        return str(error)
    # A program would make the same request of the vendor's API.
    direct = replace(endpoint, provider=endpoint.vendor, program=None) if endpoint.program else endpoint
    await asker(direct)
    from patchgate_runner.llm.calls import CallFailed, explain
    from patchgate_runner.llm.loop import greet

    try:
        await asyncio.wait_for(greet(direct), TRY_S)
    except CallFailed as failure:
        return explain(failure, endpoint)
    except TimeoutError:
        return explain(CallFailed(None, f"nothing came in {TRY_S} s"), endpoint)
    return None


def warm_up(provider: Provider, model: str | None) -> None:
    """Does the slow imports ahead of the first review. It blocks, and may be called in a thread."""
    if provider != "checks" and diagnose(provider, model).ok:
        _load(endpoint_for(provider, model))


def _load(endpoint: Endpoint) -> Ask:
    """Imports the libraries of this provider, and of no other."""
    with _loading:
        if endpoint.program:
            from patchgate_runner.llm.programs import ask_program

            return _loaded.setdefault(endpoint.provider, ask_program)
        from patchgate_runner.llm.loop import ask_model, prepare

        prepare(endpoint)
        return _loaded.setdefault(endpoint.provider, ask_model)


def _find(name: str) -> Path:
    found = shutil.which(name)
    if not found:
        raise SetupError(
            f"The program {name} is not on the runner's PATH. Install it, or use another provider."
        )
    program = Path(found).resolve()
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            raise SetupError(f"{program} cannot run in the sandbox. Put {name}'s native Linux build on PATH.")
    return program
