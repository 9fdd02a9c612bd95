"""What is the same for every call to a provider: waiting out its troubles, explaining them, and the price."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import TypeVar

import genai_prices

from patchgate_contracts.report import Usage
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.llm.providers import Endpoint
from patchgate_runner.sandbox.protocol import Log
from patchgate_runtime.redaction import redact
from patchgate_runtime.telemetry import span

T = TypeVar("T")

# How long a provider may say nothing before the request is made again.
SILENCE_S = 300
CUT_OFF = "The model's answer was cut off at its limit on output. Retry, or choose another model."
_BUSY = (429, 503, 529)
_TRIES_WHEN_BROKEN = 4


@dataclass
class CallFailed(Exception):
    # None where no answer came.
    status: int | None
    text: str
    retry_after_s: float | None = None


async def retry(call: Callable[[], Awaitable[T]], endpoint: Endpoint, until: float, log: Log) -> T:
    """A busy provider is waited for as long as there is time. A broken one gets a few tries."""
    tries = count(1)
    while True:
        try:
            with span("model request", provider=endpoint.provider):
                return await call()
        except CallFailed as failure:
            tried = next(tries)
            pause = max(failure.retry_after_s or 0, min(2 ** min(tried, 8) / 4, 30) * random.uniform(0.5, 1))
            if not _worth_retrying(failure, tried) or time.monotonic() + pause > until:
                raise ReviewFailed(_explain(failure, endpoint)) from None
            log(f"{endpoint.host} answered {failure.status or 'nothing'}. Trying again in {pause:.1f} s.")
            await asyncio.sleep(pause)


def priced(endpoint: Endpoint, read: int, written: int, cache_read: int, cache_written: int) -> Usage:
    """`read` includes both kinds of cached token. Prices come from a table that is installed with us."""
    tokens = genai_prices.Usage(
        input_tokens=read,
        output_tokens=written,
        cache_read_tokens=cache_read,
        cache_write_tokens=cache_written,
    )
    usage = Usage(input_tokens=read, output_tokens=written, cached_tokens=cache_read, requests=1)
    # A compatible service has prices of its own; a gateway in front of the vendor has the vendor's.
    for seller in ({"provider_api_url": endpoint.url}, {"provider_id": endpoint.vendor}):
        with suppress(LookupError, ValueError):
            price = genai_prices.calc_price(tokens, endpoint.model, **seller)
            return usage.model_copy(update={"cost_usd": float(price.total_price)})
    return usage


def _worth_retrying(failure: CallFailed, tried: int) -> bool:
    if failure.status in _BUSY:
        return "insufficient_quota" not in failure.text
    broken = failure.status is None or failure.status == 408 or failure.status >= 500
    return broken and tried < _TRIES_WHEN_BROKEN


def _explain(failure: CallFailed, endpoint: Endpoint) -> str:
    said = " ".join(redact(failure.text[:2000]).split())[:300]
    if failure.status is None:
        return (
            f"There was no answer from the model at {endpoint.host} ({said}). Check {endpoint.url_variable}."
        )
    if failure.status in (401, 403):
        # The provider's own words may quote the key.
        return f"{endpoint.host} refused the key ({failure.status}). Check {endpoint.key_variable}."
    remedy = ""
    if failure.status in (404, 405, 501):
        remedy = f" Check the model's name, {endpoint.model}, and {endpoint.url_variable}."
        if endpoint.provider == "openai":
            remedy += f" For a server that only has Chat Completions, use openai-chat:{endpoint.model}."
    elif failure.status in _BUSY:
        remedy = " Retry later, or raise the account's limits."
    return f"The model at {endpoint.host} answered {failure.status}: {said.rstrip('.')}.{remedy}"
