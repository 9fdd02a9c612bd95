"""What a new finding must survive: the replay of its reproduction, and a second look."""

import time
from collections.abc import Sequence

from patchgate_contracts.report import Finding
from patchgate_contracts.verdict import blocks
from patchgate_runner.context import Checks, Results, ReviewContext
from patchgate_runner.execution.proofs import Proof, objection_to_suggestion, prove
from patchgate_runner.llm.budget import CutShort, within
from patchgate_runner.llm.client import ModelClient


async def vet(
    context: ReviewContext, client: ModelClient, checks: Checks, findings: Sequence[Finding], results: Results
) -> list[Finding]:
    """The findings that are left. Notes and omissions are added to `results`."""
    proved = await _replayed(context, findings, results)
    standing = await _looked_at_again(
        context, client, [_with_advisory(context, each) for each in proved], results
    )
    return [await _with_suggestion_tried(context, finding, checks) for finding in standing]


async def _replayed(context: ReviewContext, findings: Sequence[Finding], results: Results) -> list[Finding]:
    # Half of the time is left for the second looks.
    until = (time.monotonic() + context.deadline) / 2
    kept, untried = [], 0
    for finding in findings:
        if finding.reproduction is None:
            kept.append(finding)
            continue
        try:
            proof = await within(until, prove(context, finding.reproduction, finding.path))
        except CutShort:
            proof, untried = (
                Proof("inconclusive", "There was no time to replay the reproduction."),
                untried + 1,
            )
        context.log(f"{finding.title}: {proof.meaning}")
        if proof.result == "reproduced":
            kept.append(finding.model_copy(update={"proof": "reproduced", "evidence": proof.evidence}))
        elif proof.result == "inconclusive":
            # A reproduction that shows nothing would only mislead whoever tries it.
            kept.append(finding.model_copy(update={"reproduction": None}))
        elif proof.result == "old":
            results.notes.append(f"Already so at the merge base: {finding.title} ({finding.path}).")
    if untried:
        results.omissions.append(f"There was no time to replay {untried} of the model's reproductions.")
    return kept


def _with_advisory(context: ReviewContext, finding: Finding) -> Finding:
    if finding.proof == "reproduced":
        return finding.model_copy(update={"advisory": False})
    if context.fresh_lines is None or finding.carried:
        return finding
    fresh = context.fresh_lines.get(finding.path or "")
    if finding.line is None:
        passed_before = fresh is None
    else:
        passed_before = not fresh or fresh.isdisjoint(
            range(finding.start_line or finding.line, finding.line + 1)
        )
    return finding.model_copy(update={"advisory": passed_before})


async def _looked_at_again(
    context: ReviewContext, client: ModelClient, findings: Sequence[Finding], results: Results
) -> list[Finding]:
    block_on = context.assignment.policy.block_on
    doubted = [each for each in findings if each.proof == "reproduced" or blocks(each, block_on)]
    if doubted:
        context.log(f"Taking a second look at {len(doubted)} of the model's findings.")
    looks = await client.ask("second look", [client.briefing.second_look(each) for each in doubted])
    withdrawn = set()
    for finding, look in zip(doubted, looks, strict=True):
        if look.value and look.value.outcome != "stands":
            withdrawn.add(finding.id)
            context.log(f"Dropped as {look.value.outcome}: {finding.title}. {look.value.reason[:500]}")
            if look.value.outcome == "intended":
                results.notes.append(f"Taken to be intended: {finding.title}. {look.value.reason[:500]}")
    if missed := [look.cap for look in looks if look.cap and not look.value]:
        cap = client.budget.describe(missed[0])
        results.omissions.append(f"At {cap}, {len(missed)} of the model's findings got no second look.")
    return [finding for finding in findings if finding.id not in withdrawn]


async def _with_suggestion_tried(context: ReviewContext, finding: Finding, checks: Checks) -> Finding:
    if finding.suggestion is None or finding.proof != "reproduced":
        return finding
    try:
        objection = await within(context.deadline, objection_to_suggestion(context, finding, checks))
    except CutShort:
        return finding
    if objection:
        context.log(f"The suggestion for this is withheld, since {objection}: {finding.title}")
        return finding.model_copy(update={"suggestion": None})
    return finding.model_copy(update={"suggestion_verified": True})
