"""Answers what policy asks about GitHub."""

import asyncio

from sqlmodel import Session

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import PullRequestFacts, ReadPullRequest, Survey, SurveyRepository
from patchgate_publisher.core.answers import Away, Trouble
from patchgate_publisher.github.client import GitHub
from patchgate_publisher.github.credentials import Access
from patchgate_publisher.github.locating import Missing, locate
from patchgate_publisher.jobs.kinds import Look
from patchgate_publisher.jobs.queue import put
from patchgate_publisher.jobs.workers import Workers
from patchgate_publisher.tables import Job, PullRequest, Repository
from patchgate_runtime.errors import Outage
from patchgate_runtime.store import Store

# Less than the asker waits, so that it hears the cause.
PATIENCE_S = 12
GLANCE_S = 0.02


async def survey(github: GitHub, request: SurveyRepository) -> Survey:
    try:
        found, pulls = await locate(github, Access(request.repository))
    except Away as away:
        raise Outage(str(away)) from None
    except Trouble as trouble:
        raise Refused("not_found" if isinstance(trouble, Missing) else "forbidden", str(trouble)) from None
    # A draft is picked up when it is marked ready, however old it is.
    heads = {pull.number: pull.head for pull in pulls if not pull.draft}
    return Survey(repository=found.repo.full_name, repository_id=found.repo.id, open_heads=heads)


async def read_pull_request(store: Store, workers: Workers, request: ReadPullRequest) -> PullRequestFacts:
    """Waits for a look in the pull request's own queue, which keeps its facts in order."""
    look = Look(number=request.number, ci=True, insist=True)
    job_id = await workers.transact(lambda tx: put(tx, request.project, look))
    try:
        async with asyncio.timeout(PATIENCE_S):
            while (facts := await store.read(lambda session: _answer(session, request, job_id))) is None:
                await asyncio.sleep(GLANCE_S)
    except TimeoutError:
        raise Outage("GitHub is not answering, or its rate limit is reached.") from None
    return facts


def _answer(session: Session, request: ReadPullRequest, job_id: int) -> PullRequestFacts | None:
    repository = session.get(Repository, request.project)
    if repository and repository.problem and not repository.reachable:
        raise Refused("unavailable", repository.problem)
    if repository is None or session.get(Job, job_id) is not None:
        return None
    row = session.get(PullRequest, (request.project, request.number))
    if row and (facts := row.facts):
        return facts
    raise Refused("not_found", f"{repository.name} has no pull request {request.number}. Check its number.")
