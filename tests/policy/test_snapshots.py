"""What an issue freezes, and when."""

import pytest

from patchgate_contracts.facts import IssueChanged
from patchgate_contracts.policy import Policy, Task, digest
from patchgate_contracts.workspace import UpdateIssue


async def frozen(repo, number=1, **issue):
    created = await repo.new_issue(**issue)
    assert created.policy is None
    await repo.pull_request(number, branch=f"agent/{created.id}")
    return (await repo.issue_of(number)).policy


@pytest.mark.parametrize(
    ("project", "override", "effective"),
    [(True, None, True), (False, None, False), (True, False, False), (False, True, True)],
)
async def test_an_issue_inherits_the_review_switch_or_overrides_it(repo, project, override, effective):
    await repo.add(review=project)
    policy = await frozen(repo, automatic_review_enabled=override)
    assert (policy.automatic_review_enabled, policy.mode, policy.admission) == (effective, "gate", "auto")


async def test_the_first_pull_request_freezes_the_settings_even_as_a_draft(repo):
    await repo.add(max_attempts=4)
    issue = await repo.new_issue()
    await repo.set(max_attempts=5)
    await repo.pull_request(1, branch=issue.id, draft=True)
    await repo.set(max_attempts=6, mode="comment")
    await repo.pull_request(1, draft=False)
    await repo.pull_request(2, branch=issue.id)

    policy = (await repo.issue_of(2)).policy
    assert (policy.max_attempts, policy.mode) == (5, "gate")
    assert policy.sha256 == digest(Policy(**policy.model_dump()))


async def test_a_policy_frozen_as_off_stays_off_though_the_change_is_accepted(repo, around):
    await repo.add(review=False)
    before = await frozen(repo)
    await repo.set(automatic_review_enabled=True)
    changes = {"automatic_review_enabled": True}
    issue = await around.ask(UpdateIssue(issue_id=f"{repo.key}-1".lower(), changes=changes))
    await repo.push(1)

    assert issue.automatic_review_enabled is True
    assert not before.automatic_review_enabled
    assert issue.policy == (await repo.issue_of(1)).policy == before


async def test_a_frozen_issue_is_still_reviewed_after_its_project_is_switched_off(repo, around):
    await repo.add()
    await repo.pull_request(1)
    await repo.set(automatic_review_enabled=False)
    pushed = await repo.push(1)

    news = await around.cycles.next(IssueChanged, lambda changed: changed.facts == pushed)
    assert news.issue.policy.automatic_review_enabled


async def test_the_snapshot_names_the_installations_model_unless_the_project_names_one(repo):
    assert (await repo.add()).reviewer_provider is None
    usual = await frozen(repo, 1)
    await repo.set(reviewer_provider="checks")
    own = await frozen(repo, 2)

    assert (usual.reviewer_provider, usual.reviewer_model) == ("anthropic", "usual")
    assert (own.reviewer_provider, own.reviewer_model) == ("checks", None)
    assert usual.sha256 != own.sha256


async def test_the_same_settings_hash_alike_however_they_were_written(repo):
    await repo.add()
    by_default = await frozen(repo, 1)
    await repo.set(ci_settle_s=20.0, max_issue_cost_usd=20)
    assert (await frozen(repo, 2)).sha256 == by_default.sha256


@pytest.mark.parametrize(
    ("project", "flag", "expected"),
    [
        (False, True, (True, "comment", "approval")),
        (True, True, (True, "gate", "auto")),
        (True, False, (False, "gate", "auto")),
    ],
)
async def test_a_tasks_review_flag_is_its_override_and_only_comments_where_review_is_off(
    repo, project, flag, expected
):
    await repo.add(review=project)
    policy = await frozen(repo, task=Task(prompt="Do it", review_after_publish=flag))
    assert (policy.automatic_review_enabled, policy.mode, policy.admission) == expected
