"""Healthy values, for a test to spoil one fact of."""

import hashlib
from datetime import UTC, datetime

from patchgate_contracts.facts import Ci, Head, PullRequestFacts
from patchgate_contracts.hosts import ClaimWork, Offer
from patchgate_contracts.policy import IssueRecord, Policy, Snapshot
from patchgate_contracts.report import Finding, Report, Reproduction

START = datetime(2026, 1, 5, tzinfo=UTC)
BUG = Finding(
    id="bug",
    severity="high",
    title="Totals ignore discounts",
    path="cart.py",
    line=7,
    source="agent",
    proof="reproduced",
    reproduction=Reproduction(files={"test_cart.py": "assert total() == 9"}, command="pytest test_cart.py"),
)
WART = Finding(id="wart", severity="medium", title="A file is left open", source="agent", proof="unproven")
FINDINGS = {"approved": [], "commented": [WART], "changes_requested": [BUG]}


def sha(name):
    return hashlib.sha1(name.encode()).hexdigest()


def head(name, base="main"):
    return Head(sha=sha(name), base=base)


def snapshot(**settings):
    return Snapshot.of(
        Policy(**{"automatic_review_enabled": True, "reviewer_provider": "checks", **settings})
    )


def record(issue_id="WEB-1", **fields):
    defaults = {"repository": "acme/web", "kind": "task", "title": "Add discounts", "policy": snapshot()}
    return IssueRecord(id=issue_id, project=issue_id.split("-")[0], created_at=START, **defaults | fields)


def facts(**fields):
    defaults = {"project": "WEB", "number": 1, "serial": 1, "head": head("a"), "branch": "discounts"}
    return PullRequestFacts(**defaults | {"ci": Ci(state="passed")} | fields)


def report(at, verdict="approved", **fields):
    defaults = {
        "summary": f"The verdict is {verdict}.",
        "merge_base": sha("base"),
        "findings": FINDINGS[verdict],
    }
    return Report(verdict=verdict, head=at.sha, **defaults | fields)


def claim_by(host="laptop", **offer):
    defaults = {"agent": "claude-code", "model": "opus", "projects": ["WEB"], "instance": "first"}
    return ClaimWork(host_id=f"id-of-{host}", name=host, offer=Offer(**defaults | offer))
