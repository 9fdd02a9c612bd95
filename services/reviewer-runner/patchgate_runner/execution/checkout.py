"""Puts a commit into an empty workspace. The host only ever reads git's objects; it checks nothing out."""

import asyncio
import os
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from patchgate_runner.git.contents import Contents, Part
from patchgate_runner.git.repository import GitFailed, GitRepository
from patchgate_runner.sandbox.launch import history_path
from patchgate_runner.sandbox.protocol import CHECKOUT, SandboxLost
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

_PATIENCE_S = 600
_NO_GIT = 127
# This outranks every .gitattributes, so that files hold what was committed. Only line ends follow them.
_VERBATIM = "* -ident -filter -working-tree-encoding -export-ignore -export-subst"
# Tags come on the input, as one file however many there are. A submodule's .git is a file, as git has it.
_CHECK_OUT = """
mkdir -p "$6/objects/info" "$6/refs" "$6/info" "$7" &&
printf '%s\n' "$1" >"$6/HEAD" &&
printf '%s\n' "$2" >"$6/config" &&
printf '%s\n' "$3" >"$6/info/attributes" &&
printf '%s\n' "$4" >"$6/objects/info/alternates" &&
{ [ -z "$5" ] || printf %s "$5" >"$6/shallow"; } &&
cat >"$6/packed-refs" &&
cd "$7" &&
{ [ -d .git ] || printf 'gitdir: %s\n' "$6" >.git; } &&
exec git read-tree -u --reset HEAD
"""
# Otherwise git would see LFS files as edited, and a version derived from it would say "dirty".
_UNCHANGED = 'cd "$1" && exec git update-index --assume-unchanged -z --stdin'
_WITH_LINE_ENDS = """
printf '%s\\0' "$@" | git check-attr -z --stdin eol | grep -qzx crlf || exit 0
for path; do
    blob=$(git hash-object -w --no-filters -- "$path") && git cat-file --filters --path="$path" $blob >"$path"
done
"""


async def write_as_checked_out(workspace: SupervisedWorkspace, files: Mapping[str, bytes | None]) -> None:
    """Writes files, with the line ends that .gitattributes gives them. None removes one."""
    await workspace.write(files)
    if written := [path for path, content in files.items() if content]:
        await workspace.run(["/bin/sh", "-c", _WITH_LINE_ENDS, "eol", *written], timeout_s=_PATIENCE_S)


def history_of(contents: Contents) -> list[Path]:
    """The folders that a workspace must have mounted, in order."""
    return list(
        dict.fromkeys(each for part in contents.parts for each in _object_folders(part.repository.git_dir))
    )


def _object_folders(git_dir: Path) -> list[Path]:
    """The repository's own, and those that it borrows from."""
    folders = [(git_dir / "objects").resolve()]
    for folder in folders:
        listing = folder / "info/alternates"
        for line in listing.read_text().splitlines() if listing.exists() else ():
            borrowed = (folder / line).resolve()
            if not line.startswith("#") and borrowed.is_dir() and borrowed not in folders:
                folders.append(borrowed)
    return folders


async def check_out(workspace: SupervisedWorkspace, contents: Contents) -> None:
    history = history_of(contents)
    for index, part in enumerate(contents.parts):
        git_dir = f"{CHECKOUT}/.git/modules/{index}" if index else f"{CHECKOUT}/.git"
        complaint = await _check_out_part(workspace, part, git_dir, history)
        if complaint is None and part.large_files:
            complaint = await _send_large_files(workspace, part)
        if complaint is not None:
            what = f"Commit {part.commit[:12]}{f' of {part.path}' if part.path else ''}"
            raise SandboxLost(f"{what} could not be checked out: {' '.join(complaint.split())}")


async def _check_out_part(
    workspace: SupervisedWorkspace, part: Part, git_dir: str, history: list[Path]
) -> str | None:
    source = part.repository.git_dir
    alternates = "\n".join(history_path(history.index(folder)) for folder in _object_folders(source))
    shallow = (source / "shallow").read_text() if (source / "shallow").exists() else ""
    values = [part.commit, _config(part.commit), _VERBATIM, alternates, shallow, git_dir, _folder(part)]
    outcome = await workspace.run(
        ["/bin/sh", "-c", _CHECK_OUT, "checkout", *values],
        stdin=part.tags,
        timeout_s=_PATIENCE_S,
        keep_bytes=600,
    )
    if outcome.cap == "disk":
        return "it does not fit. Raise PATCHGATE_SANDBOX_DISK."
    if outcome.exit_code == _NO_GIT:
        return await _send_archive(workspace, part)
    return outcome.output if outcome.exit_code else None


async def _send_large_files(workspace: SupervisedWorkspace, part: Part) -> str | None:
    tree = await part.repository.tree(part.commit)
    modes = {path: int(tree[path].mode[-3:], 8) for path in part.large_files}
    with tempfile.TemporaryFile() as archive:
        await asyncio.to_thread(_pack, part.large_files, modes, archive)
        if (complaint := await workspace.unpack(archive, _folder(part))) is not None:
            return f"its LFS files may not fit in PATCHGATE_SANDBOX_DISK. {complaint[-300:]}"
    paths = b"".join(os.fsencode(path) + b"\0" for path in part.large_files)
    await workspace.run(
        ["/bin/sh", "-c", _UNCHANGED, "lfs", _folder(part)], stdin=paths, timeout_s=_PATIENCE_S
    )
    return None


def _pack(files: Mapping[str, Path], modes: Mapping[str, int], archive: IO[bytes]) -> None:
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, file in files.items():
            member = tarfile.TarInfo(path)
            member.size, member.mode, member.mtime = file.stat().st_size, modes[path], int(time.time())
            with file.open("rb") as content:
                tar.addfile(member, content)
    archive.flush()


def _folder(part: Part) -> str:
    return f"{CHECKOUT}/{part.path}"


async def _send_archive(workspace: SupervisedWorkspace, part: Part) -> str | None:
    """For an image without git. A repository of our own borrows the objects, to set the attributes."""
    git_dir, commit = part.repository.git_dir, part.commit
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
            return await workspace.unpack(archive, _folder(part))


def _config(commit: str) -> str:
    config = "[core]\nrepositoryformatversion = 1\ntrustctime = false\n"
    config += "[user]\nname = sandbox\nemail = sandbox@localhost\n"
    return config + ("[extensions]\nobjectformat = sha256" if len(commit) == 64 else "")
