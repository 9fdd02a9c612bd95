"""Puts a commit into an empty workspace. The host only ever reads git's objects; it checks nothing out."""

import tempfile
from pathlib import Path

from patchgate_runner.git.repository import GitFailed, GitRepository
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


def object_folders(git_dir: Path) -> list[Path]:
    """The repository's own, and those that it borrows from."""
    folders = [(git_dir / "objects").resolve()]
    for folder in folders:
        listing = folder / "info/alternates"
        for line in listing.read_text().splitlines() if listing.exists() else ():
            borrowed = (folder / line).resolve()
            if not line.startswith("#") and borrowed.is_dir() and borrowed not in folders:
                folders.append(borrowed)
    return folders


async def check_out(workspace: SupervisedWorkspace, git_dir: Path, commit: str) -> None:
    shallow = git_dir / "shallow"
    alternates = "\n".join(map(history_path, range(len(object_folders(git_dir)))))
    values = [commit, _config(commit), _VERBATIM, alternates]
    values.append(shallow.read_text() if shallow.exists() else "")
    outcome = await workspace.run(
        ["/bin/sh", "-c", _CHECK_OUT, "checkout", *values], timeout_s=_PATIENCE_S, keep_bytes=600
    )
    complaint = outcome.output if outcome.exit_code else None
    if outcome.exit_code == _NO_GIT:
        complaint = await _send_archive(workspace, git_dir, commit)
    if outcome.cap == "disk":
        complaint = "it does not fit. Raise PATCHGATE_SANDBOX_DISK."
    if complaint is not None:
        raise SandboxLost(f"Commit {commit[:12]} could not be checked out: {' '.join(complaint.split())}")


async def _send_archive(workspace: SupervisedWorkspace, git_dir: Path, commit: str) -> str | None:
    """For an image without git. A repository of our own borrows the objects, to set the attributes."""
    with tempfile.TemporaryDirectory() as name:
        borrower = Path(name)
        for folder in ("objects/info", "refs", "info"):
            (borrower / folder).mkdir(parents=True)
        (borrower / "HEAD").write_text(commit)
        (borrower / "config").write_text(_config(commit))
        (borrower / "info/attributes").write_text(_VERBATIM)
        (borrower / "objects/info/alternates").write_text(str((git_dir / "objects").resolve()))
        try:
            await GitRepository(borrower).git(
                "archive", f"--output={borrower / 'tree.tar'}", f"{commit}^{{tree}}"
            )
        except GitFailed as error:
            return str(error)
        with (borrower / "tree.tar").open("rb") as archive:
            return await workspace.unpack(archive, CHECKOUT)


def _config(commit: str) -> str:
    config = "[core]\nrepositoryformatversion = 1\ntrustctime = false\n"
    config += "[user]\nname = sandbox\nemail = sandbox@localhost\n"
    return config + ("[extensions]\nobjectformat = sha256" if len(commit) == 64 else "")
