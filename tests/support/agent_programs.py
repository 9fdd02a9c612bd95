"""The real Claude Code and Codex programs, for tests that point them at the scripted model."""

import os
import shutil
from pathlib import Path

import pytest


def find_program(name):
    """`name` is claude or codex. Skips the test where that program is absent."""
    variable = f"PATCHGATE_TEST_{name.upper()}"
    if chosen := os.environ.get(variable):
        # Someone who names a program expects its tests to run.
        assert shutil.which(chosen), f"{variable} is {chosen}, which is not a program"
    found = shutil.which(chosen or name)
    if not found:
        pytest.skip(f"{name} is not on PATH, and {variable} does not name it")
    return Path(found).resolve()
