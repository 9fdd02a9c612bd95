"""Stored timers, which a service sends to itself."""

from patchgate_contracts.base import Message


class IssueDue(Message, to="cycles", by=("cycles",)):
    """One of an issue's deadlines or leases may have run out. The issue's state says which."""

    issue_id: str
