"""What policy and the publisher must agree on, through the whole stack with mock GitHub."""

from tests.support.waiting import until


async def test_of_the_older_pull_requests_only_those_that_move_or_are_asked_for_are_reviewed(stack):
    repo = stack.repository()
    still, pushed, asked = (repo.open_pull_request(name, {f"{name}.txt": "1\n"}) for name in "abc")
    draft = repo.open_pull_request("d", {"d.txt": "1\n"}, draft=True)
    project = await stack.add_project(repo)
    await stack.settle()
    assert await project.issues() == []

    pushed.push({"b.txt": "2\n"})
    draft.mark_ready()
    await stack.api.call("POST", f"/projects/{project.key}/pull-requests/{asked.number}/review")
    for each in (pushed, asked, draft):
        assert (await project.follow(each).next_review()).state == "APPROVED"
    assert still.reviews == []


async def test_a_persons_approval_lets_an_older_pull_request_pass_a_required_check(stack):
    repo = stack.repository()
    repo.require_checks("patchgate")
    older = repo.open_pull_request("old", {"old.txt": "1\n"})
    project = await stack.add_project(repo)
    await stack.settle()

    project.follow(older).approve()
    await until(lambda: older.gate and older.gate.state in ("neutral", "success"), "the check to pass")
    assert await project.issues() == []
