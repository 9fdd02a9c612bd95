"""How a backlog's commits reach the runner. Mock GitHub, scripted model."""

from patchgate_testkit import model as scripts


async def a_backlog(stack, size):
    project = await stack.project()
    await project.open().next_review()
    await stack.api.call("PATCH", "/workspace", {"paused": True})
    backlog = [project.open({"cart.py": f"LIMIT = {number}\n"}) for number in range(size)]
    for pr in backlog:
        await pr.reaches(reason="pause")
    stack.github.calls.clear()
    return backlog


async def test_one_fetch_serves_a_backlog_and_each_run_reads_its_own_commit(stack):
    backlog = await a_backlog(stack, 12)
    stack.model.script(
        scripts.shell("cat cart.py"), lambda asked: scripts.review(summary=asked.tool_results[0])
    )

    await stack.api.call("PATCH", "/workspace", {"paused": False})

    for number, pr in enumerate(backlog):
        assert f"LIMIT = {number}" in (await pr.next_review()).body
    # The four slots start together, so each may fetch before it hears of another's.
    assert len(stack.github.calls_to("GET", "/info/refs")) <= 4


async def test_a_commit_that_has_vanished_fails_only_its_own_round(stack):
    *others, vanished = await a_backlog(stack, 6)
    (vanished.repo.git.folder / "objects" / vanished.head[:2] / vanished.head[2:]).unlink()

    await stack.api.call("PATCH", "/workspace", {"paused": False})

    for pr in others:
        assert (await pr.next_review()).state == "APPROVED"
        assert "review_failed" not in [each["type"] for each in await pr.timeline()]
    await vanished.reaches(round="failed", reason="Cannot check out")
