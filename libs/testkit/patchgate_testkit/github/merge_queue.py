"""A repository's merge queue: one commit for each entry, on top of the entry before it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from patchgate_testkit.github.records import PASSING

if TYPE_CHECKING:
    from patchgate_testkit.github.pull_request import PullRequest
    from patchgate_testkit.github.repository import Repository

QUEUE = "github-merge-queue[bot]"


@dataclass
class Entry:
    pr: "PullRequest"
    parent: str
    sha: str

    @property
    def branch(self) -> str:
        return f"gh-readonly-queue/{self.pr.base}/pr-{self.pr.number}-{self.parent}"


class MergeQueue:
    def __init__(self, repo: "Repository") -> None:
        self.repo = repo
        self.entries: list[Entry] = []
        # While true nothing merges or is thrown out, as when a slow check is still running.
        self.paused = False

    def entry_of(self, pr: "PullRequest") -> Entry | None:
        return next((entry for entry in self.entries if entry.pr is pr), None)

    def add(self, pr: "PullRequest") -> None:
        """A pull request that conflicts with those ahead of it drops out at once."""
        git = self.repo.git
        parent = next((each.sha for each in reversed(self.entries) if each.pr.base == pr.base), pr.base_tip)
        if tree := git.merged_tree(parent, pr.head):
            entry = Entry(pr, parent, git.commit(tree, [parent, pr.head], f"Merge #{pr.number}", QUEUE))
            self.entries.append(entry)
            self.repo.set_branch(entry.branch, entry.sha, QUEUE)
            self._announce(entry, "checks_requested")
            self.advance()

    def remove(self, pr: "PullRequest") -> None:
        """The entries behind it get new commits."""
        if entry := self.entry_of(pr):
            behind = [each for each in self.entries[self.entries.index(entry) :] if each.pr.base == pr.base]
            for each in behind:
                self._drop(each)
            pr.announce("dequeued", QUEUE)
            for each in behind[1:]:
                self.add(each.pr)

    def advance(self) -> None:
        """Merges the first entry once its required checks pass, and throws it out when one fails."""
        if self.paused or not self.entries:
            return
        first, ci = self.entries[0], self.repo.ci
        required = self.repo.required.get(first.pr.base, ())
        if all(ci.satisfies(first.sha, check) for check in required):
            self._drop(first)
            first.pr.merged_as(first.sha, QUEUE)
            self.advance()
        elif any(set(ci.states(first.sha, check)) - {*PASSING, "pending"} for check in required):
            self.remove(first.pr)

    def _drop(self, entry: Entry) -> None:
        self.entries.remove(entry)
        del self.repo.branches[entry.branch]
        self.repo.git.run("update-ref", "-d", f"refs/heads/{entry.branch}")
        self._announce(entry, "destroyed")

    def _announce(self, entry: Entry, action: str) -> None:
        head = {"head_sha": entry.sha, "head_ref": f"refs/heads/{entry.branch}"}
        base = {"base_sha": entry.parent, "base_ref": f"refs/heads/{entry.pr.base}"}
        self.repo.emit("merge_group", action, QUEUE, merge_group=head | base)
