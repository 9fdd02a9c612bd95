"""The issue actor: every decision about cycles, approvals and agents, with no clock and no I/O."""
