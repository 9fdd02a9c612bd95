"""Runs git without blocking the loop, which may be serving the other end."""

import asyncio
import os

VARIABLES = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}


async def git(folder, *arguments):
    process = await asyncio.create_subprocess_exec(
        *("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments),
        cwd=folder,
        env=VARIABLES,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, complaint = await process.communicate()
    assert process.returncode == 0, complaint.decode()
    return output.decode().strip()
