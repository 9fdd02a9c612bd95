"""Answers commands, and closes the threads of findings that are over."""

import logging
from collections.abc import Iterable

from patchgate_publisher.core.answers import Denied
from patchgate_publisher.core.markdown import clipped, line
from patchgate_publisher.core.markers import findings_by_comment, is_our_writing, reply_marker
from patchgate_publisher.core.values import Comment
from patchgate_publisher.github.threads import list_threads, resolve_thread
from patchgate_publisher.jobs.kinds import Answer, Resolve
from patchgate_publisher.jobs.work import Outcome, Work, nothing
from patchgate_publisher.records import comment_key, echoes_of, hear, reviews_of
from patchgate_runtime.redaction import redact

log = logging.getLogger(__name__)


async def answer(work: Work, task: Answer) -> Outcome:
    order, source = task.order, task.order.comment
    try:
        if not order.refusal and not source.inline and await _acknowledged(work, source.id):
            return nothing
        reads = source.inline or work.repeated
        comments = await work.api.comments(order.number, inline=source.inline) if reads else []
        # GitHub takes replies only under the comment that began a thread.
        thread = next((each.in_reply_to_id for each in comments if each.id == source.id), None) or source.id
        subject = comment_key(source.id, inline=source.inline)
        text = order.refusal or "Done."
        await _reply_once(work, order.number, text, subject, comments, thread if source.inline else None)
    except Denied as denied:
        log.warning("A command on pull request %d could not be answered (%s).", order.number, denied)
    return nothing


async def resolve(work: Work, task: Resolve) -> Outcome:
    order = task.order
    reviews = await work.read(lambda session: reviews_of(session, work.project, order.number))
    wanted = {finding for review in reviews for finding in review.inline} & set(order.finding_ids)
    if not wanted:
        return nothing
    try:
        comments = await work.api.comments(order.number, inline=True)
        ours = findings_by_comment(comments, await work.api.login())
        threads = {comment_id for comment_id, finding in ours.items() if finding in wanted}
        if not await _resolved(work, order.number, threads):
            for thread in sorted(threads):
                await _reply_once(work, order.number, order.reason, f"closed:{thread}", comments, thread)
    except Denied as denied:
        log.warning("The threads of pull request %d could not be closed (%s).", order.number, denied)
    return nothing


async def _acknowledged(work: Work, comment_id: int) -> bool:
    try:
        await work.api.react(comment_id)
    except Denied:
        return False
    return True


async def _resolved(work: Work, number: int, first_comments: set[int]) -> bool:
    if not work.api.may("contents", "write"):
        return False
    try:
        for thread in await list_threads(work.api, number):
            if thread.first_comment_id in first_comments and not thread.resolved:
                await resolve_thread(work.api, thread)
                work.api.working["threads"] = True
    except Denied as denied:
        if denied.status == 403:
            work.api.working["threads"] = False
        return False
    return True


async def _reply_once(
    work: Work, number: int, text: str, subject: str, comments: Iterable[Comment], thread: int | None
) -> None:
    marker, login = reply_marker(subject), await work.api.login()
    if not any(is_our_writing(comment, login, marker) for comment in comments):
        reply = await work.api.comment(number, f"{line(clipped(redact(text), 2000))}\n\n{marker}", thread)
        await work.save(lambda tx: hear(tx, work.project, number, echoes_of(reply)))
