"""The verdict follows from the findings. No model and no text in the pull request has a say.

The runner decides it for a report, and the cycles service decides it again when a finding is dismissed.
"""

from collections.abc import Sequence

from patchgate_contracts.policy import BlockOn
from patchgate_contracts.report import SEVERITIES, Finding, Verdict


def blocks(finding: Finding, block_on: BlockOn) -> bool:
    if finding.advisory:
        return False
    if block_on == "proven":
        return finding.severity == "high" and finding.proof == "reproduced"
    return SEVERITIES.index(finding.severity) <= SEVERITIES.index(block_on)


def decide(findings: Sequence[Finding], block_on: BlockOn, *, could_approve: bool) -> Verdict:
    """`could_approve` is false for a review that is held, or that has no evidence to approve on."""
    if any(blocks(finding, block_on) for finding in findings):
        return "changes_requested"
    if not could_approve or any(finding.severity != "low" for finding in findings):
        return "commented"
    return "approved"
