"""The verdict follows from the findings. No model and no text in the pull request has a say."""

from collections import Counter
from collections.abc import Sequence

from patchgate_contracts.policy import BlockOn, Policy
from patchgate_contracts.report import SEVERITIES, Finding
from patchgate_contracts.verdict import blocks
from patchgate_runner.core.wording import counted


def why_no_approval(policy: Policy, *, complete: bool, model_read: bool, check_ran: bool) -> str | None:
    """What keeps even a review without findings from approving."""
    if not complete:
        return "the review is incomplete"
    if model_read or (policy.approve_on_checks and check_ran):
        return None
    return "no model read the change" if check_ran else "no check ran and no model read the change"


def by_importance(findings: Sequence[Finding], block_on: BlockOn) -> list[Finding]:
    return sorted(
        findings,
        key=lambda found: (not blocks(found, block_on), SEVERITIES.index(found.severity), found.proof),
    )


def summarise(findings: Sequence[Finding], fixed: int, obstacle: str | None) -> str:
    mended = f" {counted(fixed, 'earlier finding')} {'is' if fixed == 1 else 'are'} fixed." if fixed else ""
    if not findings:
        return f"No findings.{mended}" + (f" This is not an approval: {obstacle}." if obstacle else "")
    severities = Counter(finding.severity for finding in findings)
    spread = ", ".join(f"{severities[level]} {level}" for level in SEVERITIES if severities[level])
    reproduced = sum(finding.proof == "reproduced" for finding in findings)
    return f"{counted(len(findings), 'finding')} ({spread}), {reproduced} reproduced.{mended}"
