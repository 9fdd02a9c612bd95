"""The verdict, and the size of the report that carries it."""

import pytest

from patchgate_contracts.report import Finding, Report, Reproduction
from patchgate_contracts.verdict import decide
from patchgate_runner.core.size_limit import fit
from patchgate_runtime.redaction import redact

LIMIT = 700_000


def finding(severity="high", proof="reproduced", **more):
    usual = {"id": "1", "title": "A defect", "source": "agent"}
    return Finding(severity=severity, proof=proof, **(usual | more))


def fitted(findings, **more):
    report = fit(
        Report(verdict="changes_requested", summary="", head="a", merge_base="b", findings=findings, **more),
        redact,
    )
    assert len(report.model_dump_json().encode()) < LIMIT
    return report


@pytest.mark.parametrize(
    ("found", "block_on", "verdict"),
    [
        (finding("high", "unproven"), "high", "changes_requested"),
        (finding("medium"), "high", "commented"),
        (finding("low"), "high", "approved"),
        (finding("medium"), "medium", "changes_requested"),
        (finding("low"), "medium", "approved"),
        (finding("high"), "proven", "changes_requested"),
        (finding("high", "unproven"), "proven", "commented"),
        (finding("medium"), "proven", "commented"),
        (finding(carried=True), "high", "changes_requested"),
        (finding(proof="unproven", advisory=True), "medium", "commented"),
    ],
)
def test_the_verdict_follows_the_findings(found, block_on, verdict):
    assert decide([found], block_on, could_approve=True) == verdict


def test_long_evidence_is_shortened_before_any_finding_is_left_out():
    report = fitted([finding(id=str(at), evidence="start" + "é" * 20_000 + "end") for at in range(300)])

    assert (len(report.findings), report.complete) == (300, True)
    assert report.findings[0].evidence.startswith("start") and report.findings[0].evidence.endswith("end")


def test_findings_that_cannot_fit_are_counted_and_make_the_review_incomplete():
    report = fitted([finding(id=str(at), title=f"Defect {at}") for at in range(5000)])

    kept = len(report.findings)
    assert kept > 1000 and (report.verdict, report.complete) == ("changes_requested", False)
    assert report.omissions[0].startswith(f"{5000 - kept:,} more findings did not fit: Defect {kept},")


def test_an_enormous_reproduction_or_diff_does_not_cost_a_finding_its_place():
    proof = Reproduction(command="python3 a.py", files={"a.py": "#" * LIMIT})
    hunks = {"a": [(start, start + 5) for start in range(1, 1_000_000, 10)]}
    report = fitted([finding(path="a", line=23, reproduction=proof)], hunks=hunks)

    assert report.hunks == {"a": [(21, 26)]}
    assert "did not fit" in report.findings[0].detail


def test_a_suggestion_that_holds_a_secret_is_not_offered_with_a_hole_in_it():
    secret = "sk-" + "x" * 30
    report = fitted([finding(suggestion=f"key = '{secret}'", suggestion_verified=True)], notes=[secret])

    assert (report.findings[0].suggestion, report.findings[0].suggestion_verified) == (None, False)
    assert report.notes == ["[redacted]"]
