"""Decides which cap, if any, a command ran into."""

import re
from dataclasses import dataclass

from patchgate_runner.sandbox.protocol import Cap
from patchgate_runner.sandbox.settings import SandboxSettings

# The kernel refuses an allocation, a fork or a write without telling us. The program's last words do.
_COMPLAINTS: dict[Cap, re.Pattern[str]] = {
    "memory": re.compile(
        r"\bMemoryError\b|[Cc]annot allocate memory|out of memory|memory exhausted|bad_alloc"
        r"|memory allocation of \d+ bytes failed|allocation failed"
    ),
    "processes": re.compile(
        r"[Cc]an(?:no|')t fork|fork: (?:retry|Resource temp)|can't start new thread|failed to create new OS"
        r"|fork.{0,200}\n.{0,200}\n?BlockingIOError: \[Errno 11\]"
    ),
    "disk": re.compile(r"[Nn]o space left on device"),
}
_LAST_WORDS = 400


@dataclass(frozen=True)
class Usage:
    running: bool
    tasks: int
    memory_kills: int
    disk_bytes: int

    @classmethod
    def parse(cls, words: list[str]) -> "Usage":
        running, tasks, kills, *disks = map(int, words)
        blocks = zip(disks[::3], disks[1::3], disks[2::3], strict=False)
        return cls(bool(running), tasks, kills, sum((total - free) * size for total, free, size in blocks))


def reached(usage: Usage, before: Usage, settings: SandboxSettings) -> Cap | None:
    if usage.memory_kills > before.memory_kills:
        return "memory"
    # Processes come and go at the limit, so a count seldom meets it exactly.
    if usage.tasks >= settings.sandbox_processes * 0.9:
        return "processes"
    # A command that starts on a full disk may be the one that clears it.
    if usage.disk_bytes >= settings.sandbox_disk and usage.disk_bytes > before.disk_bytes:
        return "disk"
    return None


def complained_of(output: str) -> Cap | None:
    """For a command that failed. Only its very end counts: a test report may quote such words anywhere."""
    last_words = "\n".join(output[-_LAST_WORDS:].splitlines()[-4:])
    if re.search(r"\b\d+ (?:failed|passed)\b", last_words):
        return None
    return next((cap for cap, pattern in _COMPLAINTS.items() if pattern.search(last_words)), None)
