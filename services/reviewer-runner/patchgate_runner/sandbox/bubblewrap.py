"""The bubblewrap sandbox: the host's own programs, in namespaces that hold nothing else of the host."""

import asyncio
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from pathlib import Path

from patchgate_runner.sandbox import layer_folders
from patchgate_runner.sandbox.bridges import bridged, forwarder_command
from patchgate_runner.sandbox.lanes import Lanes
from patchgate_runner.sandbox.launch import (
    LAYERED,
    SHARED_MEMORY_BYTES,
    SUPERVISOR,
    SYSTEM_FILES,
    USER_ID,
    WRITABLE,
    Fill,
    Plan,
    Streams,
    history_path,
)
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.settings import MIB, SandboxSettings
from patchgate_runner.sandbox.toolchains import Toolchains
from patchgate_runner.sandbox.unprivileged import Unprivileged, scratch_folders

_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Of /etc, only what programs need in order to start. The rest may hold secrets.
_SYSTEM = (
    *("usr", "bin", "sbin", "lib", "lib32", "lib64"),
    *("etc/alternatives", "etc/ld.so.cache", "etc/os-release", "etc/protocols", "etc/services"),
    *("etc/mime.types", "etc/fonts", "etc/ssl/certs", "etc/ssl/openssl.cnf", "etc/pki/ca-trust"),
    *("etc/pki/tls/certs", "etc/java*", "etc/maven/m2.conf", "etc/maven/logging"),
    *("etc/php/*/cli/conf.d", "etc/php/*/mods-available"),
)
_PATIENCE_S = 60
_HIDDEN = ("/usr/local/etc", "/usr/etc")


class Bubblewrap:
    name = "bubblewrap"
    takes_layers: bool | None = None
    least_layer_bytes = 8 * MIB

    def __init__(self, settings: SandboxSettings, toolchains: Toolchains) -> None:
        self.settings = settings
        self.toolchains = toolchains
        self.lanes = Lanes(settings.sandbox_lanes)
        self.process_rlimit: int | None = settings.sandbox_processes
        system = [path for pattern in _SYSTEM for path in Path("/").glob(pattern)]
        self._system = list(_system_options(system))
        self._bwrap = Unprivileged(system)

    async def system(self, image: str | None) -> str:
        return Path("/etc/os-release").read_text() + os.path.realpath("/usr/bin/python3")

    async def layer(self, place: Path, fill: Fill, holder: ExitStack) -> Path:
        return await layer_folders.hold(place, fill, holder)

    @asynccontextmanager
    async def network(self) -> AsyncIterator[str]:
        """The id of an idle process that holds it. Sandboxes are made inside its user namespace."""
        bwrap, _ = self._bwrap.command([])
        holder = [*bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", *self._system]
        async with _started(lambda info: [*holder, "--info-fd", str(info), "/bin/sh"]) as (_, process):
            yield process

    @asynccontextmanager
    async def launch(self, plan: Plan) -> AsyncIterator[Streams]:
        async with AsyncExitStack() as stack:
            masked = {str(file): "" for file in self.toolchains.masked if plan.toolchains and file.exists()}
            files = {path: _in_memory(text) for path, text in (SYSTEM_FILES | masked).items()}
            try:
                streams, process = await stack.enter_async_context(
                    _started(lambda info: self._command(plan, files, info), list(files.values()))
                )
            finally:
                for descriptor in files.values():
                    os.close(descriptor)
            if plan.bridges:
                forwarder = _spawned(
                    forwarder_command(sys.executable, f"/proc/{process}/ns/net", plan.bridges)
                )
                await stack.enter_async_context(
                    bridged(await stack.enter_async_context(forwarder), plan.bridges)
                )
            yield streams

    def _command(self, plan: Plan, files: Mapping[str, int], info: int) -> list[str]:
        # A toolchain may have been uninstalled since the runner started.
        mounts = {
            str(folder): folder for folder in self.toolchains.folders if plan.toolchains and folder.exists()
        }
        mounts |= {history_path(index): folder for index, folder in enumerate(plan.history)}
        mounts |= plan.mounts
        disk, filled = int(self.settings.sandbox_disk), [plan.filling] if plan.filling else []
        bwrap, sources = self._bwrap.command(
            [path.resolve() for path in (*mounts.values(), *plan.layers, *filled)],
            plan.network,
            writable=[layer.resolve() / name for layer in filled for name in LAYERED.values()],
            scratch=dict.fromkeys(LAYERED.values(), disk) if plan.layers else {},
        )
        layers = sources[len(mounts) :]
        options = [
            *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
            *("--as-pid-1", "--cap-drop", "ALL", "--uid", str(USER_ID), "--gid", str(USER_ID)),
            *("--hostname", "sandbox", "--clearenv", "--setenv", "PATH", _PATH, "--info-fd", str(info)),
            *(["--share-net"] if plan.network else []),
            *self._system,
            *("--proc", "/proc", "--dev", "/dev", "--size", str(SHARED_MEMORY_BYTES), "--tmpfs", "/dev/shm"),
        ]
        for folder in WRITABLE:
            if not (layers and (name := LAYERED.get(folder))):
                options += ["--size", str(disk), "--tmpfs", folder]
            elif plan.filling:
                options += ["--bind", f"{layers[0]}/{name}", folder]
            else:
                options += [word for layer in layers for word in ("--overlay-src", f"{layer}/{name}")]
                options += ["--overlay", *scratch_folders(name), folder]
        for target, source in zip(mounts, sources, strict=False):
            options += ["--ro-bind", source, target]
        for path, descriptor in files.items():
            options += ["--perms", "0644", "--ro-bind-data", str(descriptor), path]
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
async def _started(
    command: Callable[[int], Sequence[str]], descriptors: Sequence[int] = ()
) -> AsyncIterator[tuple[Streams, str]]:
    """A shell in bubblewrap, and its process id. `command` is given the descriptor for `--info-fd`."""
    async with AsyncExitStack() as stack:
        ours, theirs = socket.socketpair()
        with theirs:
            info, writer = await asyncio.open_connection(sock=ours)
            stack.callback(writer.close)
            shell = _spawned(command(theirs.fileno()), [*descriptors, theirs.fileno()])
            streams = await stack.enter_async_context(shell)
        # Its loopback is up by the time that the shell answers.
        streams[1].write(b"echo\n")
        try:
            answer = await asyncio.wait_for(streams[0].readline(), _PATIENCE_S)
        except (TimeoutError, ConnectionError):
            answer = b"it did not answer"
        if answer != b"\n":
            raise SandboxLost(f"The sandbox did not start: {answer.decode(errors='replace').strip()}")
        yield streams, str(json.loads(await info.readuntil(b"}"))["child-pid"])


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
