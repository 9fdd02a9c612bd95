"""The REST API under /api/v1."""

from patchgate_gateway.api import approvals, hosts, issues, operations, projects, threads, tokens

ROUTERS = [each.router for each in (projects, issues, threads, approvals, hosts, tokens, operations)]
