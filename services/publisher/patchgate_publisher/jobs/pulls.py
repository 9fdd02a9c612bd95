"""Opens a task's pull request, and merges one that a person has approved."""

from patchgate_contracts.publishing import MergeFinished, MergePullRequest, OpenPullRequest, PullRequestOpened
from patchgate_publisher.core.access import OFF
from patchgate_publisher.core.answers import ACCESS_REMEDY, Denied
from patchgate_publisher.core.markdown import clipped, prose, without_mentions
from patchgate_publisher.github.api import Api
from patchgate_publisher.jobs.kinds import Look, Merge, Open
from patchgate_publisher.jobs.queue import put
from patchgate_publisher.jobs.work import NotYet, Outcome, Work
from patchgate_runtime.redaction import redact
from patchgate_runtime.transaction import Transaction

_METHODS = ("merge", "squash", "rebase")


async def open_pull_request(work: Work, task: Open) -> Outcome:
    order = task.order
    number, refusal = None, None
    try:
        number = await _find(work.api, order.branch) or await _create(work, order)
    except Denied as denied:
        if denied.says("already exists"):
            raise NotYet(work.settings.github_listing_s / 3) from None
        remedy = (
            ACCESS_REMEDY if denied.for_permission else "Check that the branch is pushed and has commits."
        )
        refusal = f"GitHub refused to open the pull request ({denied}). {remedy}"

    def record(tx: Transaction) -> None:
        tx.send(
            PullRequestOpened(issue_id=order.issue_id, branch=order.branch, number=number, refusal=refusal)
        )
        if number:
            put(tx, work.project, Look(number=number, insist=True))

    return record


async def merge(work: Work, task: Merge) -> Outcome:
    order = task.order
    try:
        refusal = await _merge(work.api, order)
    except Denied as denied:
        remedy = OFF["merging"] if denied.for_permission else "Mend that, or merge it on GitHub."
        refusal = f"GitHub refused the merge ({denied}). {remedy}"

    def record(tx: Transaction) -> None:
        tx.send(MergeFinished(issue_id=order.issue_id, approval_id=order.approval_id, refusal=refusal))
        put(tx, work.project, Look(number=order.number))

    return record


async def _find(api: Api, branch: str) -> int | None:
    pulls = await api.open_pulls(branch)
    return next((pull.number for pull in pulls if pull.branch == branch and not pull.fork), None)


async def _create(work: Work, order: OpenPullRequest) -> int:
    title = without_mentions(redact(order.title))[:250] or order.issue_id
    body = prose(clipped(redact(order.body), 10_000))
    base = order.base or work.repository.default_branch
    return (await work.api.create_pull(order.branch, base, title, body)).number


async def _merge(api: Api, order: MergePullRequest) -> str | None:
    """Never through GitHub's background merge, which also merges the pull requests lower in a stack."""
    pull = await api.pull(order.number)
    if pull.head != order.head:
        return "The pull request has moved since the merge was approved, so nothing was merged."
    if pull.standing != "open":
        return None if pull.standing == "merged" else "The pull request is closed, so nothing was merged."
    for method in _METHODS:
        try:
            await api.merge(order.number, order.head.sha, method)
            break
        except Denied as denied:
            if method == _METHODS[-1] or not (denied.status == 405 and denied.says("are not allowed")):
                raise
    return None
