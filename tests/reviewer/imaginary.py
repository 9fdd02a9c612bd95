"""Results to decide on, where a property needs more cases than a sandbox can run."""

from types import SimpleNamespace

from patchgate_runner.core.checks import CheckRun
from patchgate_runner.core.results import Case, CaseId, Results
from patchgate_runner.execution.overlays import TestFiles
from patchgate_runner.git.repository import Entry
from patchgate_runner.sandbox.protocol import SetupFailed


def run_of(states, only=None, *, selectable=True):
    tests = {CaseId("", "test_cart.py", "", f"test_{'x' * at}"): state for at, state in enumerate(states)}
    cases = {
        test: Case(state, f"AssertionError: {test.name}")
        for test, state in tests.items()
        if state != "absent" and (only is None or test in only)
    }
    results = Results(cases, sessions=1, selectable=selectable)
    return CheckRun(results, exit_code=int(bool(results.having("failed"))))


class ImaginaryRepository:
    """Each argument has every test's state. The head's tests all pass on the old code."""

    def __init__(self, at_base, at_head, old_on_new):
        ran = [
            new if old in ("passed", "failed") else old for old, new in zip(at_base, old_on_new, strict=True)
        ]
        self._states = {
            ("base", False): at_base,
            ("head", False): at_head,
            ("head", True): ran,
            ("base", True): ["passed" if state == "failed" else state for state in at_head],
        }
        self.workbench = self.preparation = self
        self.compiles = self.has_used_layers = False

    def failure(self, commit):
        return None

    def parts(self, change):
        files = TestFiles(self, self, change, None, [])
        return {"site": SimpleNamespace(repository=self, log=str), "executor": self, "test_files": files}

    async def execute(self, target, checks, *, only=None, repeat=0, shares_build=False):
        return {checks[0].name: run_of(self._states[target.commit, bool(target.overlay.files)], only)}

    async def environment(self, commit):
        raise SetupFailed("Nothing of this is to be cached.")

    async def tree(self, commit):
        return dict.fromkeys(("cart.py", "test_cart.py"), Entry("100644", commit))

    async def read(self, tree, paths):
        return dict.fromkeys(paths, b"")
