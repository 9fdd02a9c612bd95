"""Test runners for the sandbox, which sees /usr and nothing of the environment that these tests run in."""

import atexit
import os
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

CARGO = Path.home() / ".cargo"
# The `usr` folder of Debian's jest and mocha, unpacked, since they install only beside Debian's Node.
NODE_RUNNERS = os.environ.get("PATCHGATE_TEST_NODE_RUNNERS")
# A folder whose `bin` has the llvm-cov and llvm-profdata of rustc's own LLVM.
LLVM_TOOLS = os.environ.get("PATCHGATE_TEST_LLVM_TOOLS")
_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "xdist", "execnet")
# `python3 -m pytest`, less the quarter of a short run that goes on searching its modules for garbage.
_START_PYTEST = """\
import gc, runpy
gc.disable()
import pytest
gc.freeze()
gc.enable()
runpy.run_module("pytest", run_name="__main__", alter_sys=True)
"""


def needs(program):
    found = shutil.which(program, path=f"/usr/bin:/usr/local/bin:{CARGO}/bin")
    return pytest.mark.skipif(not found, reason=f"{program} is not installed where a sandbox can see it")


def toolchains():
    folder = Path(tempfile.mkdtemp(prefix="patchgate-pytest-", dir="/var/tmp"))
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    (folder / "bin").mkdir()
    for name in _PYTEST:
        spec = find_spec(name)
        if spec.submodule_search_locations:
            shutil.copytree(Path(spec.origin).parent, folder / name)
        else:
            shutil.copy(spec.origin, folder)
    # pytest's header names the version of pluggy, which it takes from the metadata.
    for metadata in Path(find_spec("pluggy").origin).parents[1].glob("pluggy-*.dist-info"):
        shutil.copytree(metadata, folder / metadata.name)
    (folder / "start_pytest.py").write_text(_START_PYTEST)
    (folder / "bin/pytest").write_text(f'#!/bin/sh\nPYTHONPATH={folder} exec python3 -m start_pytest "$@"\n')
    (folder / "bin/pytest").chmod(0o755)
    return [
        folder,
        *filter(None, [NODE_RUNNERS, LLVM_TOOLS]),
        *([CARGO] if (CARGO / "bin/rustup").exists() else []),
    ]
