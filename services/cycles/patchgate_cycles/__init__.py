"""The issue actor: cycles, rounds, runs, approvals, status and fix delivery."""
