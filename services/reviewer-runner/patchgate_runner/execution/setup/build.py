"""Runs the setup commands in a workspace, and packs up what they leave."""

import asyncio
import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from uv import find_uv_bin

from patchgate_runner.core.change import HOME, folders_of
from patchgate_runner.core.package_outage import cause_of_outage
from patchgate_runner.core.wording import excerpt
from patchgate_runner.execution.log_text import quoted
from patchgate_runner.execution.setup.environment import Network
from patchgate_runner.execution.setup.footprint import Footprint
from patchgate_runner.execution.setup.known_hosts import KnownHosts
from patchgate_runner.outages import Unavailable
from patchgate_runner.sandbox.protocol import CHECKOUT, Log, Outcome, SetupFailed
from patchgate_runner.sandbox.rustup import fetch_toolchains
from patchgate_runner.sandbox.settings import MIB
from patchgate_runner.sandbox.workspace import KILLED, SupervisedWorkspace

_PATIENCE_S = 600
_ENVIRONMENT = {
    # Downloads would only swell the result, which every workspace has to unpack.
    **{name: f"/tmp/{name}" for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache")},
    "UV_TOOL_DIR": "/tmp/UV_TOOL_DIR",
    # An index that is down is waited for by the review as a whole, not for each dependency in turn.
    "npm_config_fetch_retry_mintimeout": "200",
    "npm_config_fetch_retry_maxtimeout": "1000",
    "UV_LINK_MODE": "copy",
    # Otherwise every workspace would compile the same modules again.
    "UV_COMPILE_BYTECODE": "1",
}
# Package managers then use what is installed, or fail at once.
_OFFLINE = {
    **dict.fromkeys(("UV_OFFLINE", "PIP_NO_INDEX", "npm_config_offline", "CARGO_NET_OFFLINE"), "true"),
    "GOPROXY": "off",
}
_TOOLS = "/opt/patchgate"
_WITH_TOOLS = f"""PATH={_TOOLS}:$PATH
command -v uv >/dev/null ||
    uv() {{ [ -d /tmp/uv ] || python3 -m pip install -q -t /tmp/uv uv; /tmp/uv/bin/uv "$@"; }}"""

# Every file is dated back, so that a later access time shows a read. Reading the canary proves that it does.
_LONG_AGO = 978307200
_CANARY = ".git/canary"
_DATE_BACK = f"""
stamp() {{ TZ=UTC0 find . {_CANARY} -path ./.git -prune -o ! -type d -exec touch -h -t 200101010000 {{}} +; }}
echo >{_CANARY} && stamp && {{ git update-index -q --refresh; stamp; }} && cat {_CANARY}
"""
_SURVEY = f"find . {_CANARY} -path ./.git -prune -o ! -type d -exec stat -c '%X %Y %h %a %n' {{}} +"
# pip says this of a typo and of an index that is down alike, and says which only when it is verbose.
_PIP_FOUND_NOTHING = "(from versions: none)"
_MACHINE_LACKS = re.compile(
    r"timed? ?out|Connection (?:reset|refused|aborted|broken)|ECONN|ENOTFOUND|EAI_AGAIN|ProxyError"
    r"|spurious network"
    r"|(?:HTTP|status|error|code|many):? E?(?:5\d\d|429|40[13])\b|name resolution|[Cc]ould not resolve host"
    r"|requires (?:a different )?(?:Python|rustc|go >=)|\.h(?:pp)?: No such file|pkg-config"
    r"|executable not found|is needed, and is not installed|toolchain '.*' is not installed"
    r"|(?:command|: \d+: \S+:) not found|can't find Rust compiler|Unsupported engine"
)


def tools() -> dict[str, Path]:
    """What setup can use whatever the sandbox has. Our own uv runs there only if it is Linux's."""
    return {f"{_TOOLS}/uv": Path(find_uv_bin())} if sys.platform == "linux" else {}


async def run_setup(
    workspace: SupervisedWorkspace,
    commands: Sequence[str],
    env: Mapping[str, str],
    network: Network,
    known_hosts: KnownHosts,
    timeout_s: float,
    log: Log,
) -> None:
    proxy, env = network.proxy, {**_ENVIRONMENT, **network.variables, **env}
    env["JAVA_TOOL_OPTIONS"] += f" {workspace.env.get('JAVA_TOOL_OPTIONS', '')}".rstrip()
    for note in network.notes:
        log(f"setup: {note}")
    await workspace.write(network.files)
    await workspace.run(_DATE_BACK, timeout_s=_PATIENCE_S)
    await fetch_toolchains(workspace, env, timeout_s)
    for command in commands:
        log(quoted(f"$ {command}"))
        outcome = Outcome(KILLED, "It was stopped, since none of its downloads got through.", 0)
        with suppress(TimeoutError):
            async with proxy.stall.watching():
                outcome = await workspace.run(
                    f"{_WITH_TOOLS}\n{command}", timeout_s=timeout_s, env=env, keep_bytes=20_000
                )
        known_hosts.add(proxy.reached)
        if output := outcome.output.strip():
            log(quoted(output))
        if outcome.exit_code:
            telling = output
            if _PIP_FOUND_NOTHING in output:
                again = {**env, "PIP_VERBOSE": "5", "PIP_RETRIES": "1"}
                told = await workspace.run(f"{_WITH_TOOLS}\n{command}", timeout_s=timeout_s, env=again)
                telling = "\n".join(re.findall(r"Could not fetch URL .*", told.output))
            if not outcome.cap and (cause := cause_of_outage(telling, proxy.problems, known_hosts.all())):
                raise Unavailable("packages", f"Setup could not download its packages. {cause}")
            how = f"was stopped at its {outcome.cap} cap" if outcome.cap else f"exited {outcome.exit_code}"
            raise SetupFailed(
                "\n".join([f"`{excerpt(command, 200)}` {how}.", output[-2000:], *proxy.problems]).strip(),
                command=command,
                is_the_machines=bool(outcome.cap or proxy.problems or _MACHINE_LACKS.search(output)),
            )
    await remove(workspace, network.only_for_setup)


async def run_offline(
    workspace: SupervisedWorkspace, commands: Sequence[str], timeout_s: float, log: Log
) -> None:
    """A failure may be for want of the network, so it is never held against the commit."""
    for command in commands:
        log(quoted(f"$ {command}"))
        outcome = await workspace.run(
            f"{_WITH_TOOLS}\n{command}", timeout_s=timeout_s, env=_ENVIRONMENT | _OFFLINE, keep_bytes=20_000
        )
        if output := outcome.output.strip():
            log(quoted(output))
        if outcome.exit_code:
            raise SetupFailed(
                f"`{excerpt(command, 200)}` exited {outcome.exit_code}.\n{output[-2000:]}".strip()
            )


async def pack(workspace: SupervisedWorkspace, modes: Mapping[str, str], into: IO[bytes]) -> Footprint:
    """Writes HOME, and all that differs from the commit, as a tar file. `modes` lists the commit's files."""
    listing = bytearray()
    await workspace.stream(["/bin/sh", "-c", _SURVEY], listing.extend, timeout_s=_PATIENCE_S, limit=256 * MIB)
    footprint, intact = await asyncio.to_thread(_survey, os.fsdecode(bytes(listing)), modes)
    await remove_with_folders(workspace, intact)
    await workspace.run("rm -rf .git", timeout_s=_PATIENCE_S)
    if not await workspace.pack([CHECKOUT, HOME], into):
        raise SetupFailed("What setup left could not be stored: it is too large, or a file is unreadable.")
    return footprint


async def remove(workspace: SupervisedWorkspace, paths: Iterable[str]) -> None:
    if listed := _listed(paths):
        await workspace.run("xargs -0 rm -f --", stdin=listed, timeout_s=_PATIENCE_S)


async def remove_with_folders(workspace: SupervisedWorkspace, paths: Collection[str]) -> None:
    """With those of their folders that are then empty."""
    await remove(workspace, paths)
    if folders := sorted({folder for path in paths for folder in folders_of(path)}, reverse=True):
        await workspace.run("xargs -0 rmdir --", stdin=_listed(folders), timeout_s=_PATIENCE_S)


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _survey(listing: str, modes: Mapping[str, str]) -> tuple[Footprint, set[str]]:
    """The footprint, and the committed files that are as they were. In doubt, a file counts as read."""
    present, intact, unread = set(), set(), set()
    long_ago = str(_LONG_AGO)
    sees_reads = False
    for fields in (line.split(" ", 4) for line in listing.split("\n")):
        if len(fields) < 5:
            continue
        accessed, modified, links, mode, name = fields
        if name == _CANARY:
            sees_reads = accessed != long_ago
            continue
        present.add(path := name.removeprefix("./"))
        # A hard link copies a file without reading it.
        if (modified, links) == (long_ago, "1") and modes.get(path) in (f"100{mode}", "120000"):
            intact.add(path)
            if accessed == long_ago:
                unread.add(path)
    committed = {folder for path in modes for folder in folders_of(path)}
    made = {
        next((folder for folder in folders_of(path) if folder not in committed), path)
        for path in present - modes.keys()
    }
    read = modes.keys() - unread if sees_reads else modes.keys()
    deleted = {path for path in modes.keys() - present if "\n" not in path}
    return Footprint(frozenset(read), frozenset(deleted), frozenset(made)), intact
