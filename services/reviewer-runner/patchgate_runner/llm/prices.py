"""What a request costs, from a table that is installed with us."""

from contextlib import suppress

import genai_prices

from patchgate_contracts.report import Usage
from patchgate_runner.llm.endpoints import Endpoint


def priced(endpoint: Endpoint, read: int, written: int, cache_read: int, cache_written: int) -> Usage:
    """`read` includes both kinds of cached token. The cost is None where the table lacks the model."""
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
