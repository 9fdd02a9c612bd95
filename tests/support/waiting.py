"""Waits for a condition, and says what it last saw when it gives up."""

import asyncio
import inspect
import os
import time

PATIENCE_S = float(os.environ.get("PATCHGATE_TEST_PATIENCE_S", 90))


async def until(probe, what="the condition", *, timeout_s=PATIENCE_S):
    """Returns the probe's first true result. It may be async; a failed assertion counts as false."""
    deadline = time.monotonic() + timeout_s
    pause = 0.01
    while True:
        try:
            seen = probe()
            if inspect.isawaitable(seen):
                seen = await seen
            if seen:
                return seen
        except AssertionError as failure:
            seen = failure
        if time.monotonic() > deadline:
            raise AssertionError(f"Gave up waiting for {what}. Last seen: {seen!r}")
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, 0.1)
