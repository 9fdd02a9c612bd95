"""Required checks, required reviews and a merge queue, on the real stack. Mock GitHub, scripted model."""

from subprocess import PIPE

import pytest

from tests.host.hosts import Host, Task, patchgate
from tests.support.stack import CART
from tests.support.waiting import until


@pytest.fixture(scope="module")
def stack_options():
    return {"app": True, "author": True}


async def test_a_tasks_pull_request_is_blocked_then_approved_and_merges_through_the_queue(stack, tmp_path):
    app, repo = stack.github.apps[0], stack.repository()
    app.accept_permissions(contents="write", statuses="write")
    repo.require_checks("patchgate", ruleset=True, app_id=app.id)
    repo.merge_queue, repo.required_approvals = True, 1
    project = await stack.add_project(repo)
    stack.reviewer_requests_changes()
    go_on = tmp_path / "go-on"
    script = f'echo "# turn $n" >> cart.py; until [ $n = 1 ] || [ -e {go_on} ]; do sleep 0.05; done'
    host = await Host(project, tmp_path).start(script, "--no-sandbox")
    try:
        task = await Task.approved(project)
        await stack.api.call("PATCH", f"/threads/{task.id}/pr/review-loop", {"autoMerge": True})
        pr = await task.pull_request()
        assert (pr.author, (await pr.next_review()).state) == ("patchgate-author[bot]", "CHANGES_REQUESTED")
        stack.reviewer_approves()
        go_on.touch()
        assert (await pr.next_review()).state == "APPROVED"
    finally:
        await host.stop()
    await pr.gate_shows("success")

    await task.approve(await task.merge_card())

    await task.shows(lambda issue: issue["status"] == "merged" and not issue["attention"])
    assert pr.merged_by == "github-merge-queue[bot]"
    assert [run.state for run in repo.ci.runs_at(repo.branches["main"])] == ["success"]


async def test_a_build_that_fails_after_a_fast_check_takes_the_approval_away_until_it_passes(stack):
    pr = (await stack.project(wait_for_ci=True, ci_settle_s=0)).open()
    pr.finish_ci("DCO")
    approval = await pr.next_review()
    asked = stack.model.request_count

    pr.finish_ci("build", "failure")
    await until(lambda: approval.state == "DISMISSED", "the dismissal")
    await pr.gate_shows("pending")
    wait = await patchgate(stack, stack.admin_token, "wait", (await pr.issue())["id"], stderr=PIPE)
    assert b"withdrawn until CI passes" in (await wait.communicate())[1] and wait.returncode == 3

    pr.finish_ci("build", "success")
    assert ((await pr.next_review()).state, stack.model.request_count) == ("APPROVED", asked)
    await pr.gate_shows("success")


async def test_a_pull_request_from_before_the_project_gets_the_required_check_and_a_person_passes_it(stack):
    repo = stack.repository()
    repo.require_checks("patchgate")
    old = repo.open_pull_request("old", {"cart.py": f"{CART}# old\n"})
    pr = (await stack.add_project(repo)).follow(old)

    assert "Opened before review was switched on" in (await pr.gate_shows("action_required")).text
    pr.approve()
    await pr.gate_shows("neutral")
