"""Switching review on is not retroactive."""

from datetime import UTC, datetime

from patchgate_contracts.facts import IssueChanged, RepositoryStatus, WatchRepository
from patchgate_contracts.workspace import FindIssue, GetProject
from tests.policy.neighbours import new_head

PREDATES = "before review was switched on"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


async def baseline(repo, revision):
    mine = (repo.key, revision)
    order = await repo.around.publisher.next(WatchRepository, lambda it: (it.project, it.revision) == mine)
    return order.baseline


async def test_a_pull_request_that_was_open_waits_for_its_next_push(repo):
    facts = repo.quietly(1)
    await repo.add()
    await repo.pull_request(1, title="Only a new title")

    assert await baseline(repo, 1) == {1: facts.head}
    assert PREDATES in await repo.why_no_issue(1)
    await repo.push(1)
    assert (await repo.issue_of(1)).kind == "tracking"


async def test_of_two_opened_in_the_same_second_only_the_one_after_the_switch_is_new(repo):
    before = repo.quietly(1)
    await repo.add()
    await repo.pull_request(1)
    await repo.pull_request(2, created_at=before.created_at)
    assert PREDATES in await repo.why_no_issue(1)
    assert await repo.issue_of(2)


async def test_a_pull_request_opened_while_the_switch_is_under_way_is_new(repo):
    await repo.add(review=False)
    repo.during_survey = lambda: repo.pull_request(1)
    await repo.set(automatic_review_enabled=True)
    assert await repo.issue_of(1)


async def test_a_push_before_the_switch_that_is_heard_of_after_it_does_not_count(repo):
    await repo.add(review=False)
    await repo.pull_request(1)
    repo.quietly(1, head=new_head())
    await repo.set(automatic_review_enabled=True)
    assert PREDATES in await repo.why_no_issue(1)
    await repo.pull_request(1)
    assert PREDATES in await repo.why_no_issue(1)


async def test_a_review_command_picks_up_an_older_pull_request_and_its_news_flows_again(repo, around):
    repo.quietly(1)
    other = repo.quietly(2)
    await repo.add()
    assert PREDATES in (await repo.answer_to(await repo.comment(1, "retry"))).refusal

    comment = await repo.comment(1, "review")
    news = await around.cycles.next(IssueChanged, lambda it: it.command and it.command.comment == comment)
    assert news.issue == await repo.issue_of(1)
    assert await baseline(repo, 2) == {2: other.head}


async def test_a_request_by_the_api_picks_it_up_and_looking_does_not(repo, around):
    repo.quietly(1)
    await repo.add()
    assert PREDATES in await repo.why_no_issue(1)
    assert (await around.ask(FindIssue(project=repo.names[0], number=1, adopt=True))).kind == "tracking"


async def test_a_draft_from_before_the_switch_is_picked_up_when_it_is_ready(repo):
    await repo.add(review=False)
    await repo.pull_request(1, draft=True)
    await repo.set(automatic_review_enabled=True)
    await repo.pull_request(1, draft=False)
    assert await repo.issue_of(1)


async def test_a_task_that_inherits_does_not_pull_in_an_older_pull_request_but_one_that_overrides_does(repo):
    await repo.add(review=False)
    inherits, overrides = await repo.new_issue(), await repo.new_issue(automatic_review_enabled=True)
    repo.quietly(1, branch=inherits.id)
    repo.quietly(2, branch=overrides.id)
    await repo.set(automatic_review_enabled=True)
    assert PREDATES in await repo.why_no_issue(1)
    assert (await repo.issue_of(2)).id == overrides.id


async def test_switching_on_again_never_silences_a_pull_request_that_has_an_issue(repo):
    await repo.add()
    await repo.pull_request(1)
    await repo.set(automatic_review_enabled=False)
    meanwhile = await repo.pull_request(2)
    await repo.set(automatic_review_enabled=True)
    assert await baseline(repo, 2) == {2: meanwhile.head}
    assert PREDATES in await repo.why_no_issue(2)


async def test_saying_on_twice_draws_no_new_line(repo):
    await repo.add()
    repo.quietly(1)
    await repo.set(automatic_review_enabled=True)
    assert await repo.issue_of(1)


async def test_when_github_cannot_be_asked_the_time_of_opening_and_the_first_head_decide(repo, around):
    repo.reachable = False
    assert "does not know" in (await repo.add()).problem
    await repo.pull_request(1, created_at=LONG_AGO)
    await repo.pull_request(1, title="Only a new title")
    await repo.pull_request(2)

    assert PREDATES in await repo.why_no_issue(1)
    assert await repo.issue_of(2)
    await repo.push(1)
    assert await repo.issue_of(1)
    await around.tell_policy(RepositoryStatus(project=repo.key, serial=1, repository=repo.names[0]))
    assert (await around.ask(GetProject(key=repo.key))).problem is None


async def test_when_github_cannot_be_asked_what_was_already_heard_of_is_older(repo):
    await repo.add(review=False)
    await repo.pull_request(1)
    repo.reachable = False
    await repo.set(automatic_review_enabled=True)
    assert PREDATES in await repo.why_no_issue(1)
    await repo.push(1)
    assert await repo.issue_of(1)
