"""Which issue a pull request belongs to."""

import asyncio
from datetime import UTC, datetime

import pytest

from patchgate_contracts.facts import IssueChanged, IssueClosed, PersonsRemark, PersonsReview
from patchgate_contracts.policy import Task
from patchgate_contracts.workspace import FindIssue, LinkPullRequest, UpdateIssue
from tests.policy.neighbours import Repository, new_head, refusal


@pytest.mark.parametrize(
    ("branch", "joins"),
    [
        ("agent/{key}-1-login", True),
        ("{KEY}-1", True),
        ("a/b/{key}-1_login", True),
        ("{key}-12", False),
        ("{key}-01", False),
        ("{key}-1st-try", False),
        ("{key}-1.0-migration", False),
        ("{key}-1/login", False),
        ("fix-{key}-1", False),
    ],
)
async def test_a_branch_joins_the_task_whose_id_starts_its_last_segment(repo, branch, joins):
    await repo.add()
    task = await repo.new_issue()
    await repo.pull_request(7, branch=branch.format(key=repo.key.lower(), KEY=repo.key))
    assert ((await repo.issue_of(7)).id == task.id) == joins


async def test_only_an_agents_branch_joins_a_task_that_an_agent_does_by_its_name(repo):
    await repo.add()
    task = await repo.new_issue(task=Task(prompt="Add a login page"))
    await repo.pull_request(1, branch=f"maria/{task.id}-other-work")
    await repo.pull_request(2, branch=f"agent/{task.id}-login")
    assert [(await repo.issue_of(number)).kind for number in (1, 2)] == ["tracking", "task"]


async def test_a_branch_joins_no_tracking_issue_and_no_task_of_another_project(repo, around):
    other = Repository(around)
    await other.add()
    await repo.add()
    await repo.pull_request(1)
    await repo.pull_request(2, branch=(await repo.issue_of(1)).id)
    await repo.pull_request(3, branch=(await other.new_issue()).id)
    assert [(await repo.issue_of(n)).id for n in (1, 2, 3)] == [f"{repo.key}-{n}" for n in (1, 2, 3)]


async def test_a_branch_joins_no_finished_task_whatever_order_that_news_comes_in(repo, around):
    await repo.add()
    task = await repo.new_issue()
    await around.tell_policy(IssueClosed(issue_id=task.id, closed=True, serial=3), by=around.cycles)
    await around.tell_policy(IssueClosed(issue_id=task.id, closed=False, serial=2), by=around.cycles)
    await repo.pull_request(1, branch=task.id)
    assert (await repo.issue_of(1)).kind == "tracking"

    await around.tell_policy(IssueClosed(issue_id=task.id, closed=False, serial=4), by=around.cycles)
    await repo.pull_request(2, branch=task.id)
    assert (await repo.issue_of(2)).id == task.id


async def test_a_merged_pull_request_joins_a_task_unless_it_is_older_than_the_task(repo):
    await repo.add()
    task = await repo.new_issue()
    await repo.pull_request(1, branch=task.id, state="merged", created_at=datetime(2020, 1, 1, tzinfo=UTC))
    await repo.pull_request(2, branch=task.id, state="merged")
    assert "merged" in await repo.why_no_issue(1)
    assert (await repo.issue_of(2)).id == task.id


async def test_a_link_is_permanent(repo, around):
    await repo.add(review=False)
    first, second = await repo.new_issue(), await repo.new_issue()
    repo.quietly(5)
    linked = await around.ask(LinkPullRequest(issue_id=first.id, number=5))
    await repo.pull_request(5, branch=second.id)

    assert linked.policy
    assert await around.ask(LinkPullRequest(issue_id=first.id, number=5)) == linked == await repo.issue_of(5)
    assert first.id in await refusal(around.ask(LinkPullRequest(issue_id=second.id, number=5)), "conflict")
    assert "#6" in await refusal(around.ask(LinkPullRequest(issue_id=second.id, number=6)), "not_found")


async def test_any_other_pull_request_gets_one_tracking_issue_however_often_it_is_heard_of(repo, around):
    await repo.add()
    news = [repo.quietly(9, author="dependabot[bot]", title="Bump left-pad") for _ in range(8)]
    await asyncio.gather(*map(around.tell_policy, news + news))

    issue = await repo.issue_of(9)
    assert (issue.id, issue.kind, issue.task) == (f"{repo.key}-1", "tracking", None)
    assert issue.title == "PR #9: Bump left-pad"
    assert (await repo.new_issue()).id == f"{repo.key}-2"


async def test_a_tracking_issue_follows_the_title_until_a_person_gives_it_one(repo, around):
    await repo.add()
    await repo.pull_request(1, title="WIP")
    await repo.pull_request(1, title="Done")
    issue = await repo.issue_of(1)
    assert issue.title == "PR #1: Done"

    await around.ask(UpdateIssue(issue_id=issue.id, changes={"title": "Mine"}))
    await repo.pull_request(1, title="Done again")
    assert (await repo.issue_of(1)).title == "Mine"


async def test_a_draft_gets_no_issue_until_it_is_ready(repo):
    await repo.add()
    await repo.pull_request(1, draft=True)
    assert "draft" in await repo.why_no_issue(1)
    await repo.pull_request(1, draft=False)
    assert (await repo.issue_of(1)).kind == "tracking"


@pytest.mark.parametrize("state", ["closed", "merged"])
async def test_a_finished_pull_request_gets_no_issue_even_from_late_facts(repo, around, state):
    await repo.add()
    late = repo.quietly(1)
    await repo.pull_request(1, state=state)
    await around.tell_policy(late)
    await around.tell_policy(PersonsRemark(facts=late, id="c1", author="maria", body="Why?"))
    assert state in await repo.why_no_issue(1)


async def test_a_project_with_review_off_makes_no_tracking_issue_even_on_request(repo):
    await repo.add(review=False)
    await repo.pull_request(1)
    answer = await repo.answer_to(await repo.comment(1, "review"))
    assert "review is off" in answer.refusal
    assert "review is off" in await repo.why_no_issue(1)


async def test_a_fork_is_never_associated_by_its_branch_the_api_or_a_request(repo, around):
    await repo.add()
    task = await repo.new_issue()
    await repo.pull_request(1, fork=True, branch=task.id)

    assert "fork" in (await repo.answer_to(await repo.comment(1, "review"))).refusal
    assert "fork" in await refusal(around.ask(LinkPullRequest(issue_id=task.id, number=1)), "conflict")
    assert "fork" in await refusal(around.ask(FindIssue(project=repo.key, number=1, adopt=True)), "conflict")
    assert (await around.ask(UpdateIssue(issue_id=task.id, changes={}))).policy is None


async def test_a_late_remark_reaches_the_issue_with_the_newest_facts(repo, around):
    await repo.add()
    remark = PersonsRemark(facts=await repo.pull_request(1), id=repo.key, author="maria", body="Why?")
    newest = await repo.push(1)
    await around.tell_policy(remark)
    assert (await around.cycles.next(IssueChanged, lambda news: news.remark == remark)).facts == newest


async def test_a_required_check_holds_a_fork_until_a_person_approves_that_commit(repo):
    await repo.add()
    facts = await repo.pull_request(1, fork=True)
    held = await repo.gate(1)
    await repo.pull_request(1, title="Nothing that the check shows")
    await repo.pull_request(
        1, reviews=[PersonsReview(id=1, author="maria", state="approved", sha=facts.head.sha)]
    )
    passed = await repo.gate(1)
    await repo.push(1)
    again = await repo.gate(1)

    assert [gate.state for gate in (held, passed, again)] == ["action_required", "neutral", "action_required"]
    assert all(gate.only_if_required and gate.issue_id is None for gate in (held, passed, again))
    assert held.serial < passed.serial < again.serial


async def test_continue_lets_one_head_pass_but_not_over_an_objection(repo):
    await repo.add()
    facts = await repo.pull_request(1, fork=True)
    await repo.gate(1)
    assert (await repo.answer_to(await repo.comment(1, "continue"))).refusal is None
    assert (await repo.gate(1)).state == "neutral"

    await repo.pull_request(1, reviews=[PersonsReview(id=1, author="li", state="changes_requested")])
    objected = await repo.gate(1)
    assert (objected.state, objected.reason) == ("action_required", "li requested changes.")
    await repo.pull_request(1, reviews=[], head=facts.head.model_copy(update={"base": "release"}))
    assert (await repo.gate(1)).state == "action_required"


async def test_in_comment_mode_the_check_holds_nothing_back(repo):
    await repo.add()
    await repo.pull_request(1, fork=True, head=new_head())
    assert (await repo.gate(1)).state == "action_required"
    await repo.set(mode="comment")
    assert (await repo.gate(1)).state == "neutral"
