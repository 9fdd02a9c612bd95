"""Puts a commit into an empty workspace. The host only ever reads git's objects; it checks nothing out."""

import asyncio
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from patchgate_runner.sandbox.launch import history_path
from patchgate_runner.sandbox.protocol import CHECKOUT, SandboxLost
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

_PATIENCE_S = 600
_NO_GIT = 127
# This outranks every .gitattributes, so that files hold exactly the bytes that were committed.
_VERBATIM = "* -text -eol -ident -filter -working-tree-encoding -export-ignore -export-subst"
_CHECK_OUT = """
mkdir -p .git/objects/info .git/refs .git/info &&
printf '%s\n' "$1" >.git/HEAD &&
printf '%s\n' "$2" >.git/config &&
printf '%s\n' "$3" >.git/info/attributes &&
printf '%s\n' "$4" >.git/objects/info/alternates &&
{ [ -z "$5" ] || printf %s "$5" >.git/shallow; } &&
exec git read-tree -u --reset HEAD
"""


@dataclass(frozen=True)
class History:
    git_dir: Path

    def object_folders(self) -> list[Path]:
        """The repository's own, and those that it borrows from."""
        folders = [(self.git_dir / "objects").resolve()]
        for folder in folders:
            listing = folder / "info/alternates"
            for line in listing.read_text().splitlines() if listing.exists() else ():
                borrowed = (folder / line).resolve()
                if not line.startswith("#") and borrowed.is_dir() and borrowed not in folders:
                    folders.append(borrowed)
        return folders

    async def git(self, *arguments: str) -> str | None:
        """What git prints, or None if it fails."""
        return await _git(self.git_dir, *arguments)

    async def commit_id(self, name: str) -> str:
        if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name):
            return name
        if found := await self.git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"):
            return found.strip()
        raise SandboxLost(f"The repository has no commit {name}.")

    async def check_out(self, workspace: SupervisedWorkspace, commit: str) -> None:
        shallow = self.git_dir / "shallow"
        alternates = "\n".join(map(history_path, range(len(self.object_folders()))))
        values = [commit, _config(commit), _VERBATIM, alternates]
        values.append(shallow.read_text() if shallow.exists() else "")
        outcome = await workspace.run(
            ["/bin/sh", "-c", _CHECK_OUT, "checkout", *values], timeout_s=_PATIENCE_S, keep_bytes=600
        )
        complaint = outcome.output if outcome.exit_code else None
        if outcome.exit_code == _NO_GIT:
            complaint = await self._send_archive(workspace, commit)
        if outcome.cap == "disk":
            complaint = "it does not fit. Raise PATCHGATE_SANDBOX_DISK."
        if complaint is not None:
            raise SandboxLost(f"Commit {commit[:12]} could not be checked out: {' '.join(complaint.split())}")

    async def _send_archive(self, workspace: SupervisedWorkspace, commit: str) -> str | None:
        """For an image without git. A repository of our own borrows the objects, to set the attributes."""
        with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile() as archive:
            borrower = Path(name)
            for folder in ("objects/info", "refs", "info"):
                (borrower / folder).mkdir(parents=True)
            (borrower / "HEAD").write_text(commit)
            (borrower / "config").write_text(_config(commit))
            (borrower / "info/attributes").write_text(_VERBATIM)
            (borrower / "objects/info/alternates").write_text(str(self.object_folders()[0]))
            if await _git(borrower, "archive", f"{commit}^{{tree}}", into=archive) is None:
                return "git could not read it."
            return await workspace.unpack(archive, CHECKOUT)


def _config(commit: str) -> str:
    config = "[core]\nrepositoryformatversion = 1\ntrustctime = false\n"
    config += "[user]\nname = sandbox\nemail = sandbox@localhost\n"
    return config + ("[extensions]\nobjectformat = sha256" if len(commit) == 64 else "")


async def _git(git_dir: Path, *arguments: str, into: IO[bytes] | None = None) -> str | None:
    process = await asyncio.create_subprocess_exec(
        *("git", f"--git-dir={git_dir}", "--no-replace-objects", *arguments),
        stdin=asyncio.subprocess.DEVNULL,
        stdout=into or asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"},
    )
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
    return None if process.returncode else os.fsdecode(output or b"")
