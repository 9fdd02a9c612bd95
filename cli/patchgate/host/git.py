"""Runs git."""

import asyncio
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from patchgate.host.processes import Failure

TIMEOUT_S = 1800
Config = list[tuple[str, str]]

# Nothing that a repository can name is run.
INERT: Config = [
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("core.alternateRefsCommand", "true"),
    ("commit.gpgSign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
]


class GitFailure(Failure):
    pass


def as_variables(config: Config) -> dict[str, str]:
    variables = {"GIT_CONFIG_COUNT": str(len(config)), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
    for index, (key, value) in enumerate(config):
        variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return variables


async def git(folder: Path, variables: Mapping[str, str], *arguments: str) -> str:
    process = await asyncio.create_subprocess_exec(
        *("git", *arguments),
        cwd=folder,
        env=variables,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        # With no terminal, neither git nor ssh can stop to ask for a password.
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(TIMEOUT_S):
            output, complaint = await process.communicate()
    except TimeoutError:
        raise GitFailure(f"git {arguments[0]} did not finish in {TIMEOUT_S} s.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    if process.returncode:
        said = (
            line for line in complaint.decode(errors="replace").splitlines() if not line.startswith("hint:")
        )
        raise GitFailure(f"git {arguments[0]} failed: {' '.join(' '.join(said).split())}")
    return os.fsdecode(output).strip()
