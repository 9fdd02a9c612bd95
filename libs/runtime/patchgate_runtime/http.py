"""Serves an ASGI application inside a running event loop."""

import asyncio
import errno
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import uvicorn

from patchgate_runtime.errors import SetupError


def bind(host: str, port: int, option: str) -> socket.socket:
    """Port 0 takes any free one. `option` is how the user would choose another."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise SetupError(
                f"Port {port} is in use. Stop what uses it, or choose another with {option}."
            ) from None
        raise SetupError(f"Cannot listen on {host}:{port} ({error.strerror}). Check {option}.") from None
    # Accepted connections inherit this. Without it, each answer waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        # Signals belong to the process, which may hold several servers.
        yield


@asynccontextmanager
async def serving(app: Any, listener: socket.socket) -> AsyncIterator[None]:
    """The listener already queues connections, so callers need not wait for the server to start."""
    # Unlike httptools, h11 caps a request's address and headers.
    config = uvicorn.Config(
        app,
        http="h11",
        h11_max_incomplete_event_size=65_536,
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.should_exit = True
        await task
        listener.close()
