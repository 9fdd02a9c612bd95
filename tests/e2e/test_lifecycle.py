"""Budgets, races and recovery, through the real stack. Mock GitHub, scripted model."""

from patchgate_testkit import model as scripts
from tests.support.waiting import until


async def test_three_requested_changes_exhaust_a_cycle_and_the_next_push_starts_afresh(stack):
    stack.reviewer_requests_changes()
    pr = await (await stack.project()).open_for_issue()
    reviews = [await pr.next_review()]
    for spent in (1, 2):
        await pr.reaches(cycle="active", attempts_used=spent, status="changes_requested")
        pr.push()
        reviews.append(await pr.next_review())

    exhausted = await pr.reaches(cycle="exhausted", attempts_used=3)
    assert [review.state for review in reviews] == ["CHANGES_REQUESTED"] * 3
    assert [len(review.comments) for review in reviews] == [1, 0, 0]
    assert "review_exhausted" in [each["type"] for each in await pr.timeline()]

    stack.reviewer_approves()
    pr.push()
    assert (await pr.next_review()).state == "APPROVED"
    assert (await pr.reaches(cycle="approved", attempts_used=0))["cycle"]["id"] != exhausted["cycle"]["id"]


async def test_a_push_in_flight_spends_nothing_and_ends_the_old_sandbox(stack):
    stack.model.script(scripts.shell("sleep 98765"), scripts.review())
    pr = await (await stack.project()).open_for_issue()
    await until(lambda: stack.deployment.sandboxed("98765"), "the reviewer's command")
    cycle = (await pr.view())["cycle"]["id"]

    stack.reviewer_approves()
    pr.push()

    await until(lambda: not stack.deployment.sandboxed("98765"), "the old sandbox to go", timeout_s=10)
    assert (await pr.next_review()).commit_id == pr.head
    assert (await pr.reaches(cycle="approved", attempts_used=0))["cycle"]["id"] == cycle
    assert ("review_superseded", "new_push") in [
        (each["type"], each["reason"]) for each in await pr.timeline()
    ]


async def test_closing_in_flight_spends_nothing_and_reopening_gets_the_review(stack):
    stack.hold_reviewer()
    pr = await (await stack.project()).open_for_issue()
    await stack.reviewer_is_held()

    pr.close()
    await pr.reaches(status="cancelled", round="cancelled", attempts_used=0)
    stack.release_reviewer()
    pr.reopen()

    assert (await pr.next_review()).state == "APPROVED"
    await stack.settle()
    assert len(pr.our_reviews) == 1


async def test_a_rebase_loses_its_approval_and_earns_a_new_one(stack):
    project = await stack.project()
    pr = project.open()
    before = await pr.next_review()

    project.repo.commit("main", {"NOTES.md": "Main has moved.\n"})
    rebased = pr.rebase()

    after = await pr.next_review()
    assert (after.state, after.commit_id) == ("APPROVED", rebased)
    await until(lambda: before.state == "DISMISSED", "the old approval to be withdrawn")


async def test_a_persons_objection_supersedes_an_approved_cycle_until_it_is_lifted(stack):
    pr = (await stack.project()).open()
    await pr.next_review()
    await pr.reaches(cycle="approved")

    pr.request_changes()
    await pr.reaches(cycle="superseded", status="changes_requested")
    await pr.gate_shows("failure")

    pr.approve()
    assert (await pr.next_review()).state == "APPROVED"
    await pr.reaches(cycle="approved", status="approved")


async def test_two_crashes_stall_a_cycle_and_retry_finishes_it(stack):
    stack.reviewer_crashes()
    pr = (await stack.project()).open()
    stalled = await pr.reaches(cycle="active", round="failed", attempts_used=0)
    assert "retry-review" in stalled["actions"]
    runs = await stack.api.items(f"/issues/{(await pr.issue())['id']}/runs")
    assert [run["state"] for run in runs] == ["failed", "failed"]

    stack.reviewer_approves()
    assert (await pr.act("retry-review")).status_code == 200

    assert (await pr.next_review()).state == "APPROVED"
    assert (await pr.reaches(cycle="approved"))["cycle"]["id"] == stalled["cycle"]["id"]
    assert (await pr.act("retry-review")).status_code == 409


async def test_continue_silences_later_pushes_until_a_review_is_requested(stack):
    stack.reviewer_requests_changes()
    pr = await (await stack.project()).open_for_issue()
    objection = await pr.next_review()
    await pr.reaches(attempts_used=1)

    assert (await pr.act("continue-with-human-review")).status_code == 200
    await until(lambda: objection.state == "DISMISSED", "our objection to be withdrawn")
    asked = stack.model.request_count
    pr.push()
    await pr.reaches(status="ready_for_review")
    await stack.settle()
    assert stack.model.request_count == asked

    stack.reviewer_approves()
    pr.comment(pr.author, "/patchgate review")
    assert (await pr.next_review()).state == "APPROVED"


async def test_a_pause_starts_nothing_and_resuming_picks_everything_up(stack):
    project = await stack.project()
    stack.hold_reviewer()
    running = project.open()
    await stack.reviewer_is_held()
    await stack.api.call("PATCH", "/workspace", {"paused": True})
    waiting = project.open()
    await waiting.reaches(reason="pause")

    stack.release_reviewer()
    await running.next_review()
    await stack.settle()
    assert waiting.our_reviews == []

    await stack.api.call("PATCH", "/workspace", {"paused": False})
    await waiting.next_review()


async def test_an_issue_is_approved_only_when_each_of_its_pull_requests_is(stack):
    project = await stack.project()
    first = await project.open_for_issue()
    await first.next_review()
    await first.reaches(status="approved")

    stack.reviewer_requests_changes()
    second = project.open(branch=f"{first.branch}-too")
    await second.next_review()
    await first.reaches(status="changes_requested", cycle="approved")

    second.close()
    await first.reaches(status="approved")
    first.merge()
    await first.reaches(status="merged")


async def test_a_backlog_in_one_repository_does_not_starve_another(stack):
    busy, quiet = await stack.project(), await stack.project()
    stack.hold_reviewer()
    backlog = [busy.open() for _ in range(20)]
    for pr in backlog:
        await pr.reaches(status="reviewing")
    latecomer = quiet.open()
    await latecomer.reaches(round="queued")

    await until(lambda: stack.model.held == 4, "every slot to be taken")
    running = [pr for pr in backlog if (await pr.view())["round"]["state"] == "running"]
    running[0].close()

    await latecomer.reaches(round="running")
    stack.release_reviewer()
    for pr in {*backlog, latecomer} - {running[0]}:
        await pr.next_review()
