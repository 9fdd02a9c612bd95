"""Commands and files in a running sandbox of either kind."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import IO

from patchgate_runner.core.change import HOME
from patchgate_runner.core.wording import plain
from patchgate_runner.sandbox import caps
from patchgate_runner.sandbox.launch import LAYERED, SHARED_MEMORY_BYTES, WRITABLE, Plan, Sandbox
from patchgate_runner.sandbox.protocol import CHECKOUT, Cap, Outcome, SandboxLost
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.sandbox.supervisor import Excerpt, Sink, Supervisor, quote

KILLED = 137
_MEASURE_EVERY_S = 0.5
_PATIENCE_S = 60
_PACKING_S = 600
_ENVIRONMENT = {
    "HOME": HOME,
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "CI": "true",
    # Images point these at folders that are read-only here.
    "CARGO_HOME": f"{HOME}/.cargo",
    "GOPATH": f"{HOME}/go",
    # Otherwise rustup fails on a component that it cannot add, and that the tests seldom need.
    "RUSTUP_AUTO_INSTALL": "0",
}
_READ = '[ -f "$1" ] && exec head -c "$2" <"$1" 2>/dev/null'
_PACK = """
cd /
for path; do shift; if [ -e "$path" ] || [ -L "$path" ]; then set -- "$@" "$path"; fi; done
exec tar -cf - "$@" 2>/dev/null
"""
# Each path gets as much of the input as its size says.
# A link is replaced, not followed. A plain file keeps its mode.
_WRITE = """
while [ $# -gt 0 ]; do
    if [ -z "$2" ] || [ -L "$1" ] || { [ -e "$1" ] && [ ! -f "$1" ]; }; then rm -rf -- "$1"; fi &&
    if [ -n "$2" ]; then
        case $1 in ?*/*) [ -d "${1%/*}" ] || mkdir -p -- "${1%/*}" ;; esac && head -c "$2" >"$1"
    fi || { printf '%s\\n' "$1"; exit 1; }
    shift 2
done
"""
_WRITTEN_AT_ONCE = 100


class _Flood(Exception):
    pass


@dataclass
class Ending:
    exit_code: int = KILLED
    cap: Cap | None = None


@asynccontextmanager
async def empty_workspace(sandbox: Sandbox, plan: Plan) -> AsyncIterator["SupervisedWorkspace"]:
    settings, toolchains = sandbox.settings, sandbox.toolchains
    exported = [f"{name}={value}" for name, value in {**_ENVIRONMENT, **toolchains.environment}.items()]
    # What setup installs for the user, such as the package manager that a repository pins, comes first.
    path = "".join(f"{folder}:" for folder in (f"{HOME}/.local/bin", *toolchains.path) if plan.toolchains)
    # A new layer is on a disk that holds much else.
    disks = [folder for folder in WRITABLE if not (plan.filling and folder in LAYERED)]
    later_path = "".join(f":{folder}" for folder in toolchains.later_path)
    async with sandbox.launch(plan) as streams:
        supervisor = Supervisor(streams)
        supervisor.send(
            f'export {quote(exported)} PATH={quote([path])}"$PATH"{quote([later_path])}; '
            f"umask 022; cd {CHECKOUT}; "
            f"disks={quote([' '.join(disks)])} memory_kib={settings.sandbox_memory // 1024} "
            f"processes={sandbox.process_rlimit or ''}; say ready"
        )
        complaint = Excerpt()
        try:
            await asyncio.wait_for(supervisor.answer(complaint.add), _PATIENCE_S)
        except (SandboxLost, TimeoutError):
            raise SandboxLost(f"The sandbox did not start: {' '.join(str(complaint).split())}") from None
        yield SupervisedWorkspace(supervisor, settings)


class SupervisedWorkspace:
    """Calls take turns, since each ends by killing every process."""

    def __init__(self, supervisor: Supervisor, settings: SandboxSettings) -> None:
        self._supervisor = supervisor
        self._settings = settings
        # For every command that is run.
        self.env: Mapping[str, str] = {}
        self._turn = asyncio.Lock()
        self._usage = caps.Usage(running=False, tasks=0, memory_kills=0, disk_bytes=0)

    async def run(
        self,
        command: str | Sequence[str],
        *,
        timeout_s: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_bytes: int = 200_000,
    ) -> Outcome:
        words = ["/bin/sh", "-c", command] if isinstance(command, str) else list(command)
        words[:0] = [f"{name}={value}" for name, value in {**self.env, **(env or {})}.items()]
        if any("\0" in word for word in words):
            return Outcome(126, "A command cannot contain a NUL character.", 0)
        output, started = Excerpt(keep_bytes), time.monotonic()
        ending = await self.stream(
            words, output.add, timeout_s=timeout_s, stdin=stdin, limit=self._settings.sandbox_output
        )
        text = plain(str(output))
        cap = ending.cap or (caps.complained_of(text) if ending.exit_code else None)
        return Outcome(ending.exit_code, text, time.monotonic() - started, cap)

    async def read(self, path: str, *, limit: int) -> bytes | None:
        if "\0" in path:
            return None
        content = bytearray()
        words = ["/bin/sh", "-c", _READ, "read", path, str(limit)]
        ending = await self.stream(words, content.extend, timeout_s=_PATIENCE_S, limit=limit)
        return None if ending.exit_code else bytes(content)

    async def write(self, files: Mapping[str, bytes | None]) -> None:
        # Deletions go first: a file may be making way for a folder.
        waiting = sorted(files.items(), key=lambda file: file[1] is not None)
        for start in range(0, len(waiting), _WRITTEN_AT_ONCE):
            some = waiting[start : start + _WRITTEN_AT_ONCE]
            words = (word for path, data in some for word in (path, "" if data is None else str(len(data))))
            outcome = await self.run(
                ["/bin/sh", "-c", _WRITE, "write", *words],
                timeout_s=_PATIENCE_S,
                stdin=b"".join(data or b"" for _, data in some),
            )
            if outcome.exit_code:
                cause, _, path = outcome.output.strip().rpartition("\n")
                raise OSError(f"{path} could not be written in the sandbox: {cause}")

    async def unpack(self, archive: IO[bytes], folder: str) -> str | None:
        """Extracts a tar file, and gives the complaint if that fails."""
        async with self._turn:
            return await self._supervisor.feed(archive, "tar", "-xf", "-", "-C", folder)

    async def pack(self, paths: Sequence[str], archive: IO[bytes]) -> bool:
        """Writes a tar file of those of the absolute paths that exist, and says whether that worked."""
        words = ["/bin/sh", "-c", _PACK, "pack", *(path.lstrip("/") for path in paths)]
        limit = 2 * self._settings.sandbox_disk
        ending = await self.stream(words, archive.write, timeout_s=_PACKING_S, limit=limit)
        archive.flush()
        return not ending.exit_code

    async def stream(
        self, words: Sequence[str], sink: Sink, *, timeout_s: float, limit: int, stdin: bytes = b""
    ) -> Ending:
        """Runs a command, and hands `sink` up to `limit` bytes of its output."""
        if len(stdin) > SHARED_MEMORY_BYTES:
            raise OSError(f"A command's input is limited to {SHARED_MEMORY_BYTES} bytes.")
        ending, room = Ending(), limit

        def collect(data: bytes) -> None:
            nonlocal room
            sink(data[: max(room, 0)])
            room -= len(data)

        def collect_or_stop(data: bytes) -> None:
            collect(data)
            if room < 0:
                raise _Flood

        async with self._turn:
            if stdin:
                self._supervisor.send(f"stage {len(stdin)}", stdin)
            self._supervisor.send(f"start {quote(words)}")
            try:
                async with asyncio.timeout(timeout_s):
                    ending = await self._watch(collect_or_stop)
            except TimeoutError:
                ending.cap = "time"
            except _Flood:
                ending.cap = "output"
            finally:
                await self._sweep(collect, ending)
        return Ending(ending.exit_code or KILLED, "output") if room < 0 else ending

    async def _watch(self, sink: Sink) -> Ending:
        while True:
            try:
                async with asyncio.timeout(_MEASURE_EVERY_S):
                    word, *rest = await self._supervisor.answer(sink)
            except TimeoutError:
                self._supervisor.send("measure")
                continue
            if word == "exit":
                return Ending(int(rest[0]))
            usage = caps.Usage.parse(rest)
            if (cap := caps.reached(usage, self._usage, self._settings)) or not usage.running:
                return Ending(KILLED, cap)

    async def _sweep(self, sink: Sink, ending: Ending) -> None:
        """Kills what is left, and names the cap behind a failure. If that is cut short, the sandbox ends."""
        self._supervisor.send("measure; sweep" if ending.exit_code else "sweep")
        usage, swept = self._usage, False
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_S):
                    while not swept:
                        word, *rest = await self._supervisor.answer(sink)
                        usage = caps.Usage.parse(rest) if word == "usage" else usage
                        swept = word == "swept"
        finally:
            if not swept:
                self._supervisor.hang_up()
        if ending.exit_code and ending.cap in (None, "time"):
            ending.cap = caps.reached(usage, self._usage, self._settings) or ending.cap
        self._usage = caps.Usage(False, 0, usage.memory_kills, usage.disk_bytes)
