"""Proves a local repository's recipe in the sandbox."""

import tempfile
from pathlib import Path

from patchgate.review.origin import CloneOrigin
from patchgate.review.repository import Repository
from patchgate.review.snapshot import snapshot
from patchgate_contracts.policy import Policy
from patchgate_runner.config import file as config
from patchgate_runner.execution.workbench import Site
from patchgate_runner.git.repository import GitRepository
from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.protocol import Log
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.verification.trial import Trial
from patchgate_runner.verification.verifier import Verifier
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import load


async def verify_local(repository: Repository, existing: str | None, policy: Policy, log: Log) -> Trial:
    """Without an existing file, one is detected, and repaired if it fails and there is a model."""
    if not (tip := await repository.commit("HEAD")):
        raise SetupError("This repository has no commit yet. Commit its files, and verify again.")
    sandbox = await choose_sandbox(load(SandboxSettings))
    # The cache is its own too, since a result of some earlier run would prove nothing.
    with tempfile.TemporaryDirectory(prefix="patchgate-verify-") as name:
        scratch = Path(name)
        git_dir = scratch / "repository.git"
        commit = await snapshot(repository, git_dir, tip, await repository.uncommitted())
        origin = CloneOrigin(repository, scratch, repository.root, {})
        site = Site(sandbox, GitRepository(git_dir), commit, scratch / "cache", "init", log, commit, origin)
        with Verifier(site, policy) as verifier:
            if existing is not None:
                return await verifier.prove(existing)
            trial = await verifier.prove(config.as_a_start(await verifier.detect()))
            return await verifier.repair(trial) if trial.problems and policy.has_model else trial
