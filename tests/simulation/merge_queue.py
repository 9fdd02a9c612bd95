"""A model of GitHub's merge queue, which requires our check on each commit that it builds."""

from dataclasses import dataclass, field

from patchgate_contracts.publishing import MergeFinished
from patchgate_publisher.core.values import Ref

TIP = "f" * 40


@dataclass
class Entry:
    pull: object
    head: object
    # The approved merges that wait to hear how it went.
    orders: list = field(default_factory=list)
    sha: str = ""
    parent: str = ""
    built: bool = False
    check: str = "pending"


class MergeQueue:
    def __init__(self, world):
        self.world, self.entries = world, []

    def join(self, pull, *orders):
        entry = next((each for each in self.entries if each.pull is pull), None)
        if entry is None:
            self.entries.append(entry := Entry(pull, pull.head))
        entry.orders += orders
        self.advance()

    def refs(self):
        names = {
            f"refs/heads/gh-readonly-queue/main/pr-{e.pull.number}-{e.parent}": e.sha for e in self.entries
        }
        return [Ref.model_validate({"ref": name, "object": {"sha": sha}}) for name, sha in names.items()]

    def group(self, entry):
        return [each.pull for each in self.entries[: self.entries.index(entry) + 1]]

    def show(self, checks):
        for entry in self.entries:
            entry.check = checks.get(entry.sha, entry.check)
            self.world.oracle.queue_checked(self.group(entry), entry.check)
        self.advance()

    def advance(self):
        """Drops what has moved or failed, builds anew what was behind it, and merges from the front."""
        world = self.world
        for entry in self.entries:
            if (
                not entry.pull.ready
                or entry.pull.head != entry.head
                or entry.check not in ("pending", "success")
            ):
                self._leave(entry, "It left the merge queue.")
                break
        else:
            if self.entries and (first := self.entries[0]).built and first.check == "success":
                first.pull.state = "merged"
                world.oracle.seen["approved_merge_through_queue" if first.orders else "queue_merged"] += 1
                self._leave(first, None)
                world.github.changed(first.pull)
        for ahead, entry in zip([None, *self.entries], self.entries, strict=False):
            if entry.parent != (parent := ahead.sha if ahead else TIP):
                entry.sha, entry.parent = f"{next(world.ids):07}".ljust(40, "a"), parent
                entry.built, entry.check = False, "pending"
                world.say("the queue builds", entry.sha, "for", entry.pull.number)
                world.later(world.random.choice((1, 60, 600)), self._built, entry, entry.sha)
                if not world.fault():
                    world.later(world.latency(), world.publisher.check_queue)

    def _built(self, entry, sha):
        entry.built |= entry.sha == sha
        self.advance()

    def _leave(self, entry, refusal):
        self.entries.remove(entry)
        for order in entry.orders:
            self.world.send(
                MergeFinished(issue_id=order.issue_id, approval_id=order.approval_id, refusal=refusal)
            )
        self.advance()
