"""The issue actors with dictionaries in place of a database."""

from patchgate_contracts.base import Refused
from patchgate_cycles.core import actor
from patchgate_cycles.core.state import Issue
from patchgate_cycles.core.turn import Turn
from patchgate_cycles.formats import ISSUE

LEASE_S = 60


class Memory:
    def __init__(self):
        self.issues, self.reports, self.approvals = {}, {}, {}

    def know(self, record):
        if record.id not in self.issues:
            self.issues[record.id] = Issue(record)

    def reload(self, issue_id):
        """What a restart does: only what was stored is left."""
        self.issues[issue_id] = ISSUE.load(ISSUE.dump(self.issues[issue_id]))

    def act(self, issue_id, event, now, *, refusable=True):
        stored = refusable and ISSUE.dump(self.issues[issue_id])
        turn = Turn(self.issues[issue_id], now, LEASE_S, self.reports.__getitem__)
        try:
            answer = actor.step(turn, event)
        except Refused:
            assert stored, "A message was refused, and would go to dead letters."
            self.issues[issue_id] = ISSUE.load(stored)
            raise
        assert not self.reports.keys() & turn.reports.keys(), "A round's report was stored twice."
        self.reports |= turn.reports
        self.approvals |= turn.approvals
        return turn, answer
