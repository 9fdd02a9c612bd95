"""The bubblewrap sandbox: the host's own programs, in namespaces that hold nothing else of the host."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from patchgate_runner.sandbox.bridges import bridged, forwarder_command
from patchgate_runner.sandbox.launch import (
    ACCOUNTS,
    SHARED_MEMORY_BYTES,
    SUPERVISOR,
    USER_ID,
    WRITABLE,
    Plan,
    Streams,
    history_path,
)
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.sandbox.toolchains import Toolchains
from patchgate_runner.sandbox.unprivileged import Unprivileged

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Of /etc, only what programs need in order to start. The rest may hold secrets.
_SYSTEM = (
    *("usr", "bin", "sbin", "lib", "lib32", "lib64"),
    *("etc/alternatives", "etc/ld.so.cache", "etc/os-release", "etc/protocols", "etc/services"),
    *("etc/mime.types", "etc/fonts", "etc/ssl/certs", "etc/ssl/openssl.cnf", "etc/pki/ca-trust"),
    *("etc/pki/tls/certs", "etc/java*", "etc/maven/m2.conf", "etc/maven/logging"),
)
_HIDDEN = ("/usr/local/etc", "/usr/etc")
_FILES = {**ACCOUNTS, "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n"}


class Bubblewrap:
    name = "bubblewrap"

    def __init__(self, settings: SandboxSettings, toolchains: Toolchains) -> None:
        self.settings = settings
        self.toolchains = toolchains
        self.process_rlimit: int | None = settings.sandbox_processes
        system = [path for pattern in _SYSTEM for path in Path("/").glob(pattern)]
        self._system = list(_system_options(system))
        self._bwrap = Unprivileged(system)

    async def system(self, image: str | None) -> str:
        return Path("/etc/os-release").read_text() + os.path.realpath("/usr/bin/python3")

    @asynccontextmanager
    async def launch(self, plan: Plan) -> AsyncIterator[Streams]:
        async with AsyncExitStack() as stack:
            info, theirs = socket.socketpair()
            with theirs:
                reader, writer = await asyncio.open_connection(sock=info)
                stack.callback(writer.close)
                files = {path: _in_memory(text) for path, text in _FILES.items()}
                try:
                    command = self._command(plan, files, theirs.fileno())
                    streams = await stack.enter_async_context(
                        _spawned(command, [*files.values(), theirs.fileno()])
                    )
                finally:
                    for descriptor in files.values():
                        os.close(descriptor)
            if plan.bridges:
                await self._bridge(stack, plan, reader, streams)
            yield streams

    async def _bridge(
        self, stack: AsyncExitStack, plan: Plan, info: asyncio.StreamReader, streams: Streams
    ) -> None:
        # Its loopback is up by the time that the supervisor answers.
        streams[1].write(b"echo\n")
        if complaint := (await streams[0].readline()).strip():
            raise SandboxLost(f"The sandbox did not start: {complaint.decode(errors='replace')}")
        network = f"/proc/{json.loads(await info.readuntil(b'}'))['child-pid']}/ns/net"
        forwarder = _spawned(forwarder_command(sys.executable, network, plan.bridges))
        await stack.enter_async_context(bridged(await stack.enter_async_context(forwarder), plan.bridges))

    def _command(self, plan: Plan, files: Mapping[str, int], info: int) -> list[str]:
        mounts = {str(folder): folder for folder in self.toolchains.folders}
        mounts |= {history_path(index): folder for index, folder in enumerate(plan.history)}
        mounts |= plan.mounts
        bwrap, sources = self._bwrap.command([path.resolve() for path in mounts.values()])
        options = [
            *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
            *("--as-pid-1", "--cap-drop", "ALL", "--uid", str(USER_ID), "--gid", str(USER_ID)),
            *("--hostname", "sandbox", "--clearenv", "--setenv", "PATH", _PATH, "--info-fd", str(info)),
            *self._system,
            *("--proc", "/proc", "--dev", "/dev", "--size", str(SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm"),
        ]
        for folder in WRITABLE:
            options += ["--size", str(int(self.settings.sandbox_disk)), "--tmpfs", folder]
        for path, descriptor in files.items():
            options += ["--perms", "0644", "--file", str(descriptor), path]
        for target, source in zip(mounts, sources, strict=True):
            options += ["--ro-bind", source, target]
        for index, objects in enumerate(plan.history):
            if (objects / "info/alternates").exists():
                options += _hidden(f"{history_path(index)}/info")
        return [*bwrap, *options, "--remount-ro", "/dev", "--remount-ro", "/", *SUPERVISOR]


def _hidden(folder: str) -> list[str]:
    return ["--tmpfs", folder, "--remount-ro", folder]


def _system_options(system: Sequence[Path]) -> Iterator[str]:
    for path in system:
        if path.is_symlink() and path.parent == Path("/"):
            yield from ("--symlink", os.readlink(path), str(path))
        else:
            yield from ("--ro-bind-try", str(path), str(path))
    for folder in filter(os.path.isdir, _HIDDEN):
        yield from _hidden(folder)


def _in_memory(text: str) -> int:
    descriptor = os.memfd_create("file")
    os.pwrite(descriptor, text.encode(), 0)
    return descriptor


@asynccontextmanager
async def _spawned(command: Sequence[str], descriptors: Sequence[int] = ()) -> AsyncIterator[Streams]:
    # A socket, because a pipe can be opened again through /proc. No environment, because /proc shows it.
    # One for each direction, since a command that makes its output non-blocking must not reach the input.
    (ours, theirs), (our_input, their_input) = socket.socketpair(), socket.socketpair()
    with theirs, their_input:
        reader, output = await asyncio.open_connection(sock=ours)
        _, writer = await asyncio.open_connection(sock=our_input)
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                stdin=their_input.fileno(),
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                env={},
                cwd="/",
                pass_fds=descriptors,
                start_new_session=True,
            )
        except BaseException:
            writer.close()
            output.close()
            raise
    try:
        yield reader, writer
    finally:
        writer.transport.abort()
        output.transport.abort()
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()
