"""The model's stage of a review, from the first question to the findings that may be posted."""

from collections.abc import Sequence
from dataclasses import dataclass

from patchgate_contracts.report import Finding, Step
from patchgate_runner.agent.answers import Review
from patchgate_runner.agent.budget import CHARS_PER_TOKEN, MIN_TURNS, Cap
from patchgate_runner.agent.earlier import Earlier, follow_up, intended, settle
from patchgate_runner.agent.panel import Panel
from patchgate_runner.agent.parts import Part, shown, split
from patchgate_runner.agent.places import Places
from patchgate_runner.agent.sameness import merged, repeats, worded_alike
from patchgate_runner.agent.vetting import vet
from patchgate_runner.job import Checks, Job, Results, ReviewFailed

PART_CHARS = 100_000
# Of tokens and time, for replays and second looks.
KEEP_BACK = 0.2
_PATHS_NAMED = 30


@dataclass(frozen=True)
class _Reading:
    reviews: list[Review]
    omissions: list[str]
    parts: int


async def review_with_model(job: Job, so_far: Results, checks: Checks) -> Results:
    """Returns this stage's share only. Raises ReviewFailed when there is no verdict."""
    own = [finding for finding in job.assignment.open_findings if finding.source == "agent"]
    panel, results = Panel(job), Results()
    async with Places(job) as places:
        earlier = await follow_up(job, places, own)
        reading = await _read(job, panel, so_far, earlier)
        claimed = [await _placed(job, places, review) for review in reading.reviews]
        dismissed = [await places.follow(each) for each in job.assignment.dismissed_findings if any(claimed)]
    results.omissions += reading.omissions
    rulings = [ruling for review in reading.reviews for ruling in review.rulings]
    results.fixed += intended(job, so_far, rulings)
    still_open = await settle(panel, earlier, rulings, results)
    candidates = _unsaid(job, merged(claimed), dismissed, earlier, {each.id for each in still_open})
    vetted = await vet(job, panel, checks, candidates, results)
    results.findings = list({finding.id: finding for finding in (*still_open, *vetted)}.values())
    remaining = {finding.id for finding in results.findings}
    results.fixed += [finding.id for finding in own if finding.id not in remaining]
    results.summary = " ".join(dict.fromkeys(review.summary.strip() for review in reading.reviews[:3]))[:1500]
    results.steps.append(_step(panel, reading, results))
    return results


async def _read(job: Job, panel: Panel, so_far: Results, earlier: Sequence[Earlier]) -> _Reading:
    # Under a small cap, a smaller part is better than none.
    affordable = job.assignment.policy.max_run_tokens * CHARS_PER_TOKEN // (3 * MIN_TURNS)
    parts = split(job.change.files, job.fresh_lines, max(2000, min(PART_CHARS, affordable)))
    replays = {each.finding.id: each.told for each in earlier if each.told}
    questions = panel.briefing.reviews(parts, so_far, [each.finding for each in earlier], replays)
    job.log(f"{panel.name} is reading the change" + (f", in {len(parts)} parts." if len(parts) > 1 else "."))
    answers = await panel.ask("review", questions, keep_back=KEEP_BACK)
    reviews = [answer.value for answer in answers if answer.value]
    if not reviews:
        cap = panel.budget.describe(answers[0].cap or "tokens")
        raise ReviewFailed(f"The model had not answered when it reached {cap}. Retry, or raise the limit.")
    cut: dict[tuple[str, Cap], list[Part]] = {}
    for part, answer in zip(parts, answers, strict=True):
        if answer.cap:
            cut.setdefault(
                ("had to stop early on" if answer.value else "did not read", answer.cap), []
            ).append(part)
    omissions = [
        f"At {panel.budget.describe(cap)}, the model {what} {_named(some)}."
        for (what, cap), some in cut.items()
    ]
    return _Reading(reviews, omissions, len(parts))


def _named(parts: Sequence[Part]) -> str:
    paths = list(dict.fromkeys(shown(path) for part in parts for path in part.paths))
    if len(paths) <= _PATHS_NAMED:
        return f"some or all of {', '.join(paths) or 'the change'}"
    return f"{len(paths):,} files, in the order of their paths from {paths[0]} to {paths[-1]}"


async def _placed(job: Job, places: Places, review: Review) -> list[Finding]:
    findings = []
    for claim in review.findings:
        if finding := await places.finding_from(claim):
            findings.append(finding)
        else:
            job.log(f"Dropped, since {claim.path[:300]}:{claim.line} does not exist: {claim.title[:200]}")
    return findings


def _unsaid(
    job: Job,
    findings: Sequence[Finding],
    dismissed: Sequence[tuple[Finding, bool]],
    earlier: Sequence[Earlier],
    open_ids: set[str],
) -> list[Finding]:
    """What is worth vetting. A defect that was posted before keeps its id, so it gets no second comment."""
    kept = []
    for finding in findings:
        if any(repeats(finding, known, line_survives=survives) for known, survives in dismissed):
            job.log(f"Dropped, since a person dismissed it: {finding.title}")
            continue
        same = [
            each.finding
            for each in earlier
            if repeats(finding, each.finding, line_survives=each.line_survives)
            and (each.finding.id in open_ids or worded_alike(finding, each.finding))
        ]
        if not same:
            kept.append(finding)
        elif same[0].id not in open_ids or (finding.reproduction and same[0].proof == "unproven"):
            known = {"id": same[0].id, "carried": True, "advisory": same[0].advisory}
            kept.append(finding.model_copy(update=known))
    return kept


def _step(panel: Panel, reading: _Reading, results: Results) -> Step:
    extent = "the change" if reading.parts == 1 else f"{len(reading.reviews)} of {reading.parts} parts"
    found = any(finding.severity != "low" for finding in results.findings)
    return Step(name="model", outcome="failed" if found else "passed", detail=f"{panel.name} read {extent}")
