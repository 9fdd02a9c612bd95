"""The model's stage of a review, from the first question to the findings that may be posted."""

from collections.abc import Sequence
from dataclasses import dataclass

from patchgate_contracts.report import Finding, Purpose, Step
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import repository_path
from patchgate_runner.core.contents import language_of
from patchgate_runner.core.dedupe import merged, repeats, worded_alike
from patchgate_runner.core.errors import ReviewFailed
from patchgate_runner.core.stage import Label, StageResult
from patchgate_runner.core.widening import widened
from patchgate_runner.core.wording import counted
from patchgate_runner.execution.tasks import together
from patchgate_runner.llm.answers import Review
from patchgate_runner.llm.budget import CHARS_PER_TOKEN, MIN_TURNS, Cap
from patchgate_runner.llm.client import ModelClient
from patchgate_runner.llm.parts import Part, shown, split, unshown
from patchgate_runner.stages.model_review.earlier import Earlier, follow_up, on_listed_changes, settle
from patchgate_runner.stages.model_review.places import Places
from patchgate_runner.stages.model_review.vetting import judge_differences, vet

PART_CHARS = 100_000
# Instructions, tools and the brief. Of what they leave, two fifths are kept for what the tools return.
_BESIDE_THE_DIFF = 20_000
# Of tokens and time, for replays and second looks.
KEEP_BACK = 0.2
_PATHS_NAMED = 30
_MOST_PURPOSES = 8
QUICK_S = 4


@dataclass(frozen=True)
class _Reading:
    reviews: list[Review]
    omissions: list[str]
    parts: int


async def run(context: ReviewContext) -> StageResult:
    """Returns this stage's share only. Raises ReviewFailed when there is no verdict."""
    own = [finding for finding in context.assignment.open_findings if finding.source == "agent"]
    client, results = await ModelClient.of(context), StageResult(evidence={"model"})
    async with Places(context) as places:
        earlier = await follow_up(context, places, own)
        reading = await _read(context, client, await _unless_slow(context, client), earlier)
        so_far = await context.found_by()
        claimed = [await _placed(context, places, review) for review in reading.reviews]
        dismissed = [
            await places.follow(each) for each in context.assignment.dismissed_findings if any(claimed)
        ]
        withdrawn = [
            await places.follow(each) for each in context.assignment.withdrawn_findings if any(claimed)
        ]
    results.omissions += [*reading.omissions, *unshown(context.change.files)]
    rulings = [ruling for review in reading.reviews for ruling in review.rulings]
    results.rulings = on_listed_changes(so_far, rulings, context.change)
    still_open = await settle(client, earlier, rulings, results)
    candidates = _unsaid(merged(claimed), dismissed, earlier, {each.id for each in still_open}, results)
    vetted = _not_withdrawn(await vet(context, client, candidates, results), withdrawn, results)
    vetted += await judge_differences(context, client, so_far.findings, results)
    results.findings = list({finding.id: finding for finding in (*still_open, *vetted)}.values())
    remaining = {finding.id for finding in results.findings}
    results.fixed += [finding.id for finding in own if finding.id not in remaining]
    results.summary = " ".join(dict.fromkeys(review.summary.strip() for review in reading.reviews[:3]))[:1500]
    results.purposes = _purposes(context, reading.reviews)
    for finding, label in results.labelled:
        context.log(f"Set aside as {label.kind}: {finding.title}. {label.reason}".strip())
    results.steps.append(_step(client, reading, results))
    return results


async def _unless_slow(context: ReviewContext, client: ModelClient) -> StageResult | None:
    """The other stages' results, if a quick suite is all that there is to wait for.

    A suite's results nearly always hold a lead, and an answer given without them would be asked for again.
    """
    if client.takes_late_news and not context.has_results():
        is_slow = await together([suite.baseline.is_slower_than(QUICK_S) for suite in context.suites])
        if any(is_slow) or not any(suite.checks for suite in context.suites):
            return None
    return await context.found_by()


async def _read(
    context: ReviewContext, client: ModelClient, so_far: StageResult | None, earlier: Sequence[Earlier]
) -> _Reading:
    # Under a small cap, a smaller part is better than none.
    affordable = context.assignment.policy.max_run_tokens * CHARS_PER_TOKEN // (3 * MIN_TURNS)
    fitting = (client.budget.longest * CHARS_PER_TOKEN - _BESIDE_THE_DIFF) * 3 // 5
    parts = await _parts(context, max(2000, min(PART_CHARS, affordable, fitting)))
    replays = {each.finding.id: each.told for each in earlier if each.told}
    questions = client.briefing.reviews(parts, so_far, [each.finding for each in earlier], replays)
    context.log(
        f"{client.name} is reading the change" + (f", in {len(parts)} parts." if len(parts) > 1 else ".")
    )
    answers = await client.ask("review", questions, keep_back=KEEP_BACK)
    reviews = [answer.value for answer in answers if answer.value]
    if not reviews:
        cap = client.budget.describe(answers[0].cap or "tokens")
        raise ReviewFailed(f"The model had not answered when it reached {cap}. Retry, or raise the limit.")
    cut: dict[tuple[str, Cap], list[Part]] = {}
    for part, answer in zip(parts, answers, strict=True):
        if answer.cap:
            cut.setdefault(
                (
                    "had to stop early on" if answer.value and answer.cap != "cut" else "did not read",
                    answer.cap,
                ),
                [],
            ).append(part)
    omissions = [
        f"At {client.budget.describe(cap)}, the model {what} {_named(some)}."
        for (what, cap), some in cut.items()
    ]
    return _Reading(reviews, omissions, len(parts))


async def _parts(context: ReviewContext, size: int) -> list[Part]:
    """With whole functions, unless that makes the change fill more than one part."""
    files = context.change.files
    if len(plain := split(files, context.fresh_lines, size)) > 1:
        return plain
    edited = [file for file in files if file.hunks and file.content == "text" and not file.left_out]
    texts = await context.texts(context.change.head, [file.path for file in edited if language_of(file.path)])
    wide = [widened(file, texts[file.path]) if file.path in texts else file for file in files]
    return parts if len(parts := split(wide, context.fresh_lines, size)) == 1 else plain


def _purposes(context: ReviewContext, reviews: Sequence[Review]) -> list[Purpose]:
    changed = {file.path for file in context.change.files}
    said = {each.text.strip()[:300]: each.paths for review in reviews for each in review.purposes}
    return [
        Purpose(text=text, paths=[p for p in dict.fromkeys(map(repository_path, paths)) if p in changed][:20])
        for text, paths in said.items()
        if text
    ][:_MOST_PURPOSES]


def _named(parts: Sequence[Part]) -> str:
    paths = list(dict.fromkeys(shown(path) for part in parts for path in part.paths))
    if len(paths) <= _PATHS_NAMED:
        return f"some or all of {', '.join(paths) or 'the change'}"
    return f"{len(paths):,} files, in the order of their paths from {paths[0]} to {paths[-1]}"


async def _placed(context: ReviewContext, places: Places, review: Review) -> list[Finding]:
    findings = []
    for claim in review.findings:
        if finding := await places.finding_from(claim):
            findings.append(finding)
        else:
            context.log(f"Dropped, since {claim.path[:300]}:{claim.line} does not exist: {claim.title[:200]}")
    return findings


def _unsaid(
    findings: Sequence[Finding],
    dismissed: Sequence[tuple[Finding, bool]],
    earlier: Sequence[Earlier],
    open_ids: set[str],
    results: StageResult,
) -> list[Finding]:
    """What is worth vetting. A defect that was posted before keeps its id, so it gets no second comment."""
    kept = []
    for finding in findings:
        if any(repeats(finding, known, line_survives=survives) for known, survives in dismissed):
            results.labelled.append((finding, Label("dismissed")))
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


def _not_withdrawn(
    findings: Sequence[Finding], withdrawn: Sequence[tuple[Finding, bool]], results: StageResult
) -> list[Finding]:
    """What was once shown to be wrong comes back only with a reproduction."""
    kept = []
    for finding in findings:
        again = any(repeats(finding, known, line_survives=survives) for known, survives in withdrawn)
        if again and finding.proof != "reproduced":
            results.labelled.append((finding, Label("refuted", "It was withdrawn earlier.")))
        else:
            kept.append(finding)
    return kept


def _step(client: ModelClient, reading: _Reading, results: StageResult) -> Step:
    extent = "the change" if reading.parts == 1 else f"{len(reading.reviews)} of {reading.parts} parts"
    found = f" and has {counted(len(results.findings), 'finding')}" if results.findings else ""
    return Step(
        name="model", outcome="finished", detail=f"{client.name} read {extent}{found}{client.price_note}"
    )
