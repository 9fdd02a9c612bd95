"""Turns Ctrl-C and SIGTERM into an orderly stop."""

import asyncio
import signal
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def run_until_stopped(
    main: Coroutine[Any, Any, T], new_loop: Callable[[], asyncio.AbstractEventLoop] | None = None
) -> T | None:
    """The first signal cancels `main`, and None is returned. Later ones do not interrupt its clean-up."""

    async def guarded() -> T | None:
        task = asyncio.ensure_future(main)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            return await task
        return None

    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(guarded())
