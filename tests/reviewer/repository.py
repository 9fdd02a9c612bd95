"""A small git repository with a pull request in it, and the real reviewer to point at it."""

import os
import subprocess
from pathlib import Path
from textwrap import dedent

from patchgate_contracts.policy import Policy
from patchgate_contracts.runs import Assignment
from patchgate_runner.context import Meter
from patchgate_runner.pipeline import review
from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.settings import SandboxSettings
from tests.reviewer.toolchains import toolchains

PRICES = """\
def total(prices):
    return sum(prices)


def average(prices):
    if not prices:
        return 0
    return total(prices) / len(prices)
"""
BROKEN_PRICES = PRICES.replace("    if not prices:\n        return 0\n", "").replace("/ len", "/ 1 / len")
EMPTY_TEST = """
    def test_empty(self):
        self.assertEqual(prices.average([]), 0)
"""
TESTS = f"""\
import unittest

import prices


class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([1, 2]), 3)
{EMPTY_TEST}"""
SHOP = {"prices.py": PRICES, "tests/__init__.py": "", "tests/test_prices.py": TESTS}

_sandboxes = []


def configuration(run, *, name="tests", **more):
    keys = "".join(f"{key} = {value!r}\n" for key, value in more.items())
    return {".patchgate.toml": f"[[checks]]\nname = '{name}'\nrun = '''{dedent(run)}'''\n{keys}"}


async def review_of(tmp_path, base, change, **settings):
    repository = Repository(tmp_path, base)
    repository.commit(change)
    return await repository.review(**settings)


def outcome(report):
    return "held" if report.is_held else report.verdict


class Repository:
    """Starts with `files` on main, and the branch `work` checked out."""

    def __init__(self, folder, files):
        self.path, self.cache, self.log = Path(folder) / "repository", Path(folder) / "cache", []
        self.path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.commit(files)
        self.git("checkout", "-q", "-b", "work")

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        done = subprocess.run(
            ["git", *identity, *args], cwd=self.path, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        """None deletes the file, and a Path makes it a link."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None or isinstance(content, Path):
                path.unlink(missing_ok=True)
                if content:
                    path.symlink_to(content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def commit_on_main(self, files):
        self.git("checkout", "-q", "main")
        self.commit(files)
        self.git("checkout", "-q", "work")

    async def review(self, after=None, dismissed=(), *, texts=None, meter=None, stages=None, **settings):
        """`after` is the report of the round before. Checks alone may approve, unless `settings` say not."""
        if not _sandboxes:
            _sandboxes.append(await choose_sandbox(SandboxSettings(toolchains=toolchains())))
        earlier = after and {
            "last_head": after.head,
            "last_merge_base": after.merge_base,
            "last_complete": after.complete,
            "open_findings": [finding for finding in after.findings if finding not in dismissed],
        }
        policy = Policy(**{"reviewer_provider": "checks", "approve_on_checks": True, **settings})
        head, base = self.git("rev-parse", "work", "main").split()
        told = {**(earlier or {}), **(texts or {})}
        return await review(
            git_dir=self.bare(),
            head=head,
            base=base,
            assignment=Assignment(policy=policy, dismissed_findings=list(dismissed), **told),
            sandbox=_sandboxes[0],
            cache_dir=self.cache,
            scope="1",
            log=self.log.append,
            meter=meter or Meter(),
            stages=stages,
        )

    def bare(self):
        """Shares the objects, and has the pull request's branch as its HEAD, which is the worst case."""
        bare = self.path.parent / "bare.git"
        if not bare.exists():
            (bare / "refs").mkdir(parents=True)
            (bare / "refs/tags").symlink_to(self.path / ".git/refs/tags")
            (bare / "config").write_text("[core]\n\tbare = true\n")
            (bare / "objects").symlink_to(self.path / ".git/objects")
        (bare / "HEAD").write_text(self.git("rev-parse", "work"))
        return bare
