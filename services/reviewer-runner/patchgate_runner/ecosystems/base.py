"""What the reviewer needs to know of a language, with the answers that suit most of them."""

import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from patchgate_runner.config.file import Check
from patchgate_runner.core.checks import CheckSpec
from patchgate_runner.core.results import CaseId, Results
from patchgate_runner.formats.events import Event

# Where a workspace has what records a run: `records`, and in `shims` what stands in front of programs.
PROBES = "/tmp/.patchgate"
NOTHING = re.compile(r"(?!)")

# None is every test.
Selection = Collection[CaseId] | None


@dataclass(frozen=True)
class Snapshot:
    """A commit's paths, and the text of those that an ecosystem asked for."""

    paths: Collection[str]
    texts: Mapping[str, str]

    def table(self, path: str, load: Callable[[str], Any]) -> dict[str, Any]:
        """A manifest that cannot be read is for its own tool to complain about, in the sandbox."""
        try:
            loaded = load(self.texts.get(path, ""))
        except (ValueError, RecursionError):
            return {}
        return loaded if isinstance(loaded, dict) else {}


class Ecosystem:
    # For the Docker sandbox. None is the default image.
    image: str | None = None
    test_paths: Sequence[str] = ()
    # Commands whose results `read` knows, those of them that stop at the first failure, and linters.
    runner = fails_fast = linter = NOTHING
    # What a run builds and no test writes to, so that a repeat may start with it.
    build_folders: Sequence[str] = ()

    def telling_files(self, paths: Collection[str]) -> list[str]:
        """The files whose text `detect` and `setup` need."""
        return []

    def detect(self, commits: Sequence[Snapshot]) -> Check | None:
        """The check that the first commit has, in a form that can run at all of them."""
        return None

    def setup(self, commit: Snapshot, check: Check) -> list[str]:
        return []

    def probes(self, check: CheckSpec, selection: Selection) -> dict[str, str]:
        """Files that have the runner record its results, and run only the selected tests."""
        return {}

    def read(self, recorded: Sequence[Event], output: str) -> Results:
        """From what the probes recorded."""
        return Results()

    def read_text(self, output: str) -> Results:
        return Results()

    def with_tests_of(self, path: str, code: bytes, other: bytes) -> tuple[bytes, int] | None:
        """For source that holds its own tests: it with another version's, and the lines that stay put."""
        return None

    def mixes_tests_into(self, path: str) -> bool:
        return False


@cache
def probe(name: str) -> str:
    return files(__package__).joinpath("probes", name).read_text(encoding="utf-8")


def shim(program: str, selection: Sequence[str]) -> dict[str, str]:
    """A script in front of a program. What the tests themselves start goes to the program directly."""
    header = (
        f'#!/bin/sh\nfolder={PROBES}\nwithout_us=$(printf %s "$PATH" | sed "s|$folder/bin:||g")\n'
        f"real=$(PATH=$without_us command -v {program})\nselection={shlex.quote(shlex.join(selection))}\n"
    )
    return {f"{PROBES}/shims/{program}": header + probe(f"{program}.sh")}


def at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def command(*names: str) -> re.Pattern[str]:
    """Matches a program anywhere in a command, since it may be started by `uv run`, `npx` or the like."""
    return re.compile(rf"(?<![\w.=-])(?:{'|'.join(names)})(?![\w./=-])")
