"""Where each provider's model is reached, and with which key."""

import os
import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from patchgate_contracts.policy import Provider
from patchgate_runtime.errors import SetupError

Vendor = Literal["anthropic", "openai"]

_ADDRESSES = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_PROGRAMS = {"claude-code": "claude", "codex": "codex"}


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: str
    vendor: Vendor
    url: str
    key: str = field(repr=False)
    program: Path | None
    # US dollars for a million tokens read and written, should the table of prices lack the model.
    price: tuple[float, float] | None = None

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
    endpoint = Endpoint(provider, model, vendor, url or _ADDRESSES[vendor], key or "none", program, _price())
    if url and not url.lower().startswith(("http://", "https://")):
        raise SetupError(f"{endpoint.url_variable} must start with http:// or https://.")
    # A server of one's own may need no key.
    if not key and not url:
        raise SetupError(f"{provider}:{model} needs a key. Set {endpoint.key_variable} for the runner.")
    if not (key.isascii() and key.isprintable()):
        raise SetupError(f"{endpoint.key_variable} holds a character that no key has. Copy it again.")
    return endpoint


def _price() -> tuple[float, float] | None:
    if not (text := os.environ.get("PATCHGATE_MODEL_PRICE", "").strip()):
        return None
    if not (found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *, *(\d{1,6}(?:\.\d+)?)", text)):
        raise SetupError(
            "PATCHGATE_MODEL_PRICE must be the US dollars for a million input and output tokens, as in 0.5,2."
        )
    return float(found[1]), float(found[2])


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
