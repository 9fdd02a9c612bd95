"""The commits that bench/quality reviews: lists of regressions, and ordinary merged work."""

import shlex
import subprocess
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pathspec import GitIgnoreSpec
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, model_validator

from patchgate_runner.ecosystems.registry import TEST_PATHS
from patchgate_runtime.errors import SetupError

_BENCH = Path(__file__).parents[1]
REGRESSIONS = {"Tuned on": _BENCH / "regressions.json", "Held out": _BENCH / "held-out.json"}
# Each project's newest commit. They are fixed so that runs can be compared.
ORDINARY_TIPS = {
    "marshmallow-code/marshmallow": "341b927f219205704728c05cd61f04d7e9727523",
    "tox-dev/platformdirs": "b2f29d8e8c17ac18299c2a3e1833620281bb57d2",
    "hukkin/tomli": "920e20b1cf495b63f6d4a6aa3cd5e4ff25f5f5a7",
    "theskumar/python-dotenv": "bca6644d9aedbe287b792b756b3ae3d650cd0d3a",
    "mahmoud/boltons": "967864f89791509f9eb36b22b4579d36b72a6df2",
    "cpburnz/python-pathspec": "6568072c2703c72796cd02467feb924540157c92",
    "lepture/mistune": "b5dd9949baf3729a709ef8ae591eab86e72a9e46",
    "alecthomas/voluptuous": "87825d6dbdab8830fcc6d559ecb3b88bdf68af6d",
    "spf13/pflag": "5fdac2d16c16d60605cb8baa887e8c5c38ef623f",
    "dtolnay/semver": "8591f2344b52b31d85b538de58b76a676fe9ff90",
}
_COMMITS_OF_EACH = 15
_SOURCE = (".py", ".go", ".rs", ".js", ".mjs", ".cjs", ".ts")
_NOT_CODE = GitIgnoreSpec.from_lines([*TEST_PATHS, "docs/", "doc/", "examples/"])

_Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]


class Case(BaseModel, frozen=True):
    """One change to review. Other keys of a list, such as `fix` and `probe`, are for its readers."""

    repo: str = Field(pattern=r"^[\w-]+/[\w.-]+$")
    base: _Commit
    head: _Commit
    kind: Literal["regression", "ordinary"] = "regression"
    path: str | None = None
    lines: tuple[int, int] | None = None
    what: str = ""

    @model_validator(mode="after")
    def _has_a_place(self) -> Self:
        if self.kind == "regression" and not (self.path and self.lines):
            raise ValueError("a regression needs `path` and `lines`")
        return self

    @property
    def label(self) -> str:
        return f"{self.repo} {self.head[:10]}"


def read_cases(file: Path) -> list[Case]:
    try:
        return TypeAdapter(list[Case]).validate_json(file.read_bytes())
    except OSError as error:
        raise SetupError(f"Cannot read {file}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "its top"
        raise SetupError(f"{file} is not a list of cases. At {where}: {first['msg']}.") from None


def clone_of(folder: Path, repo: str) -> Path:
    return folder / repo.partition("/")[2]


def require_clones(folder: Path, needed: list[tuple[str, str]]) -> None:
    """Raises with the commands that bring what is missing. `needed` has repositories and their commits."""
    commands = {}
    for repo, commit in needed:
        clone = clone_of(folder, repo)
        if not clone.exists():
            commands[shlex.join(["git", "clone", f"https://github.com/{repo}", str(clone)])] = None
        elif not _has(clone, commit):
            commands[shlex.join(["git", "-C", str(clone), "fetch", "origin", commit])] = None
    if commands:
        raise SetupError("\n".join([f"{folder} lacks clones or commits. Run:", *commands]))


def ordinary_cases(folder: Path, repo: str, tip: str) -> list[Case]:
    """The newest commits that change code. Oldest first, as a setup is reused only on later commits."""
    newest = islice(code_changes(clone_of(folder, repo), tip), _COMMITS_OF_EACH)
    return [
        Case(repo=repo, base=base, head=head, kind="ordinary", what=subject) for base, head, subject in newest
    ][::-1]


def code_changes(clone: Path, tip: str) -> Iterator[tuple[str, str, str]]:
    for line in _git(clone, "log", "--first-parent", "--min-parents=1", "--format=%H %P%x00%s", tip).split(
        "\n"
    ):
        if not line:
            continue
        commits, _, subject = line.partition("\0")
        head, base = commits.split()[:2]
        paths = _git(clone, "diff", "--name-only", "-z", base, head).split("\0")
        if any(path.endswith(_SOURCE) and not _NOT_CODE.match_file(path) for path in paths):
            yield base, head, subject


def _has(clone: Path, commit: str) -> bool:
    command = ["git", "-C", clone, "cat-file", "-e", f"{commit}^{{commit}}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _git(clone: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments], text=True, errors="replace")
