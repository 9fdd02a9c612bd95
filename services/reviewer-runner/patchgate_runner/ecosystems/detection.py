"""Checks and setup for a repository that does not state its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from patchgate_runner.config.file import Check, Config
from patchgate_runner.ecosystems.base import Ecosystem, Snapshot
from patchgate_runner.ecosystems.registry import ECOSYSTEMS


@dataclass(frozen=True)
class Detected:
    ecosystem: Ecosystem
    check: Check
    # Only the head has what it tests.
    is_new: bool


def telling_files(paths: Collection[str]) -> list[str]:
    """The files whose text a snapshot needs."""
    return [path for ecosystem in ECOSYSTEMS for path in ecosystem.telling_files(paths) if path in paths]


def detect(base: Snapshot, head: Snapshot) -> list[Detected]:
    """The head can add a check, or need more of one. It cannot take one away."""
    return [
        Detected(ecosystem, check, is_new=old is None)
        for ecosystem in ECOSYSTEMS
        if (check := (old := ecosystem.detect([base, head])) or ecosystem.detect([head]))
    ]


def setup_at(commit: Snapshot, detected: Sequence[Detected]) -> list[str]:
    return [line for each in detected for line in each.ecosystem.setup(commit, each.check)]


def image_for(detected: Sequence[Detected]) -> str | None:
    """The default image has Python, and so have the images of the other languages."""
    return next((each.ecosystem.image for each in detected if each.ecosystem.image), None)


def as_config(commit: Snapshot) -> Config:
    detected = detect(commit, commit)
    checks = [each.check for each in detected]
    return Config(image=image_for(detected), setup=setup_at(commit, detected), checks=checks)
