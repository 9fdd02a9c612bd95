"""Tells what is newly broken, from a trial and the one that it is measured against."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from patchgate_runner.checks.cases import Failure, short_name
from patchgate_runner.checks.running import WHOLE, Trial
from patchgate_runner.core.change import Change
from patchgate_runner.core.wording import excerpt


@dataclass(frozen=True)
class Comparison:
    new: list[Failure] = field(default_factory=list)
    old: list[Failure] = field(default_factory=list)
    unusable: str | None = None


def compare(now: Trial, before: Trial | None, change: Change) -> Comparison:
    """`before` may be None where nothing fails now."""
    failures = list(now.cases.failed.values())
    if now.unusable or not failures:
        return Comparison(unusable=now.unusable)
    assert before is not None
    if before.unusable:
        return Comparison(unusable=f"fails, and at the merge base it {before.unusable}")
    if failures[0].kind == "lint":
        new = _new_lint(failures, before, change)
        old = failures[len(new) :]
    else:
        known = _known(now, before, change)
        new = [failure for failure in failures if failure.name not in known]
        old = [failure for failure in failures if failure.name in known]
    if before.cases.failed and not _comparable(now, before, new):
        said = excerpt(failures[0].text.strip(), 300)
        return Comparison(unusable=f"fails at both commits, with no results to compare: {said}")
    return Comparison(new, old)


def _comparable(now: Trial, before: Trial, new: list[Failure]) -> bool:
    if any(failure.kind == "build" for failure in new):
        return before.cases.has_results or WHOLE not in before.cases.failed
    if any(failure.kind == "check" for failure in new):
        return False
    return now.cases.has_results and before.cases.has_results


def _known(now: Trial, before: Trial, change: Change) -> set[str]:
    """Failures that are not the change's: they failed before, or were in code that did not even load."""
    earlier = before.cases.failed
    unloaded = tuple(
        name + joint for name, failure in earlier.items() if failure.kind == "build" for joint in (".", "::")
    )
    moved = set()
    if any(file.status == "renamed" for file in change.files):
        gone = earlier.keys() - now.cases.failed.keys() - now.cases.passed
        moved = {short_name(name) for name in gone if earlier[name].kind == "test"}
    return {
        name
        for name in now.cases.failed
        if name in earlier
        or name in before.flaky
        or (name not in before.cases.passed and (name.startswith(unloaded) or short_name(name) in moved))
    }


def _new_lint(failures: list[Failure], before: Trial, change: Change) -> list[Failure]:
    """Like results are counted. Where there are more than before, those on added lines are the new ones."""
    renamed = {file.old_path: file.path for file in change.files if file.old_path}
    added = {file.path: file.added_lines for file in change.files}
    earlier = Counter[str]()
    for name in before.cases.failed:
        path, _, rest = name.rpartition("\n")[0].partition("\n")
        earlier[f"{renamed.get(path, path)}\n{rest}"] += 1
    groups = defaultdict(list)
    for failure in failures:
        groups[failure.name.rpartition("\n")[0]].append(failure)
    new = []
    for key, group in groups.items():
        group.sort(key=lambda found: bool(found.place and found.place[1] in added.get(found.place[0], ())))
        new += [replace(found, name=f"{key}\n{at}") for at, found in enumerate(group[earlier[key] :])]
    return new
