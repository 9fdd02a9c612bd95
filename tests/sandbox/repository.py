"""A small git repository, and workbenches on it."""

import os
import subprocess
from contextlib import asynccontextmanager, closing

from patchgate_runner.core.projects import Recipe
from patchgate_runner.execution.workbench import Site, Workbench
from patchgate_runner.git.repository import GitRepository


class Link(str):
    """As a file's content: a symbolic link to this path."""


class Repository:
    def __init__(self, folder, *options):
        self.path = folder / "repository"
        self.cache = folder / "cache"
        self.log = []
        self.path.mkdir(parents=True)
        self.git("init", "-q", *options)

    def git(self, *arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        command = ["git", *identity, *arguments]
        return subprocess.check_output(command, cwd=self.path, env=environment, text=True).strip()

    def commit(self, files, *, on=None):
        if on:
            self.git("checkout", "-q", "--detach", on)
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, Link):
                path.symlink_to(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
                path.chmod(0o755 if name.endswith(".sh") else 0o644)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", f"Change {len(files)} files")
        return self.git("rev-parse", "HEAD")

    @asynccontextmanager
    async def workbench(self, sandbox, merge_base="HEAD", *, setup=(), scope="1", git_dir=None, **more):
        repository = GitRepository(git_dir or self.path / ".git")
        site = Site(
            sandbox, repository, await repository.commit_id(merge_base), self.cache, scope, self.log.append
        )
        with closing(
            Workbench(site, Recipe(setup=tuple(setup), setup_at_base=tuple(setup), **more))
        ) as workbench:
            yield workbench

    @asynccontextmanager
    async def workspace(self, sandbox, commit="HEAD", merge_base="HEAD", *, grants=None, **options):
        async with (
            self.workbench(sandbox, merge_base, **options) as workbench,
            workbench.open(commit, grants=grants) as workspace,
        ):
            yield workspace

    @property
    def setups(self):
        return sum(line.startswith("setup: running") for line in self.log)


async def output_of(workspace, command, **options):
    outcome = await workspace.run(command, timeout_s=120, **options)
    assert (outcome.exit_code, outcome.cap) == (0, None), outcome.output
    return outcome.output.strip()


async def fails(workspace, command):
    """It ran and said no: a program that is missing does not count."""
    return (await workspace.run(command, timeout_s=120)).exit_code in (1, 2, 128)
