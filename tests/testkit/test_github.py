"""Mock GitHub behaves, and refuses, as GitHub is reported to."""

import asyncio
import time

import httpx2
import pytest

from tests.support.git import git
from tests.support.waiting import until
from tests.testkit.github_client import R, a_world, as_app, at, bearer

REVIEWS = f"{R}/pulls/1/reviews"


@pytest.fixture
async def world(tmp_path):
    async with a_world(tmp_path / "github") as world:
        yield world


def refusal(answer, status=422):
    assert answer.status_code == status, answer.text
    return answer.text.lower()


async def test_a_review_lands_on_changed_context_and_deleted_lines(world):
    comments = [at(5), at(8, start_line=2), at(30, side="LEFT")]
    assert (await world.review("REQUEST_CHANGES", comments=comments)).status_code == 200
    [review] = world.pr.reviews
    assert (review.author, review.state, review.commit_id) == (
        world.github.login,
        "CHANGES_REQUESTED",
        world.pr.head,
    )
    assert [(each.start_line, each.line) for each in review.comments] == [(None, 5), (2, 8), (None, 30)]


async def test_one_bad_comment_or_field_rejects_the_whole_review(world):
    amended_away = world.pr.head
    world.pr.push({"logo.png": b"\0\1"}, force=True)
    for fields, text in (
        ({"comments": [at(5), at(9)]}, "line could not be resolved"),
        ({"comments": [at(1, "logo.png")]}, "line could not be resolved"),
        ({"comments": [at(30, start_line=5)]}, "must be part of the same hunk"),
        ({"comments": [at(1, "old.py")]}, "path could not be resolved"),
        ({"body": ""}, "you need to leave a comment"),
        ({"body": "x" * 65_537}, "body is too long"),
        ({"comments": [at(5, body="x" * 65_537)]}, "body is too long"),
        ({"commit_id": amended_away}, "commitoid is not part of the pull request"),
    ):
        assert text in refusal(await world.review(**fields))
    assert world.pr.reviews == []


async def test_an_older_commit_of_the_pull_request_can_still_be_reviewed(world):
    older = world.pr.head
    world.pr.push({"new.py": "1\n"})
    assert (await world.review("APPROVE", commit_id=older)).json()["commit_id"] == older


async def test_the_state_of_a_pull_request_can_forbid_a_review(world):
    own = world.repo.open_pull_request("own", {"a": "1"}, author=world.github.login).number
    assert "can not approve your own" in refusal(await world.review("APPROVE", number=own))
    assert "can not request changes on your own" in refusal(await world.review("REQUEST_CHANGES", number=own))
    assert (await world.review(number=own)).is_success
    world.repo.pull_requests[own].review(world.github.login, "pending")
    assert "only have one pending review" in refusal(await world.review(number=own))
    world.pr.close()
    assert "can only approve open" in refusal(await world.review("APPROVE"))
    world.pr.lock()
    assert "lock prevents review" in refusal(await world.review())


async def test_only_a_verdict_can_be_dismissed_and_only_once(world):
    comment, verdict = world.pr.review("ann", "commented", "Hm"), world.pr.review("ann", "approved")

    async def dismiss(review):
        return await world.put(f"{REVIEWS}/{review.id}/dismissals", json={"message": "Stale"})

    assert (await dismiss(verdict)).json()["state"] == "DISMISSED"
    assert "can not dismiss a dismissed" in refusal(await dismiss(verdict))
    assert "can not dismiss a commented" in refusal(await dismiss(comment))


async def test_the_diff_runs_from_the_merge_base_and_shows_each_kind_of_change(world):
    world.pr.push({"old.py": None, "ñew name.py": "x = 1\n", "logo.png": b"\0\1"})
    world.repo.commit("main", {"elsewhere.py": "1\n"})
    files = (await world.get(f"{R}/pulls/1/files")).json()
    assert [(each["filename"], each["status"], each["changes"], "patch" in each) for each in files] == [
        ("app.py", "modified", 4, True),
        ("logo.png", "added", 0, False),
        ("ñew name.py", "renamed", 0, False),
    ]


async def test_git_fetches_and_pushes_with_a_token_and_a_push_moves_the_pull_request(world, tmp_path):
    clone = tmp_path / "clone"
    reader = world.github.personal_token(world.github.login, {"contents": "read"})
    with pytest.raises(AssertionError, match="Authentication failed"):
        await git(tmp_path, "clone", world.repo.url_with("wrong"), clone)
    await git(tmp_path, "clone", "--branch=fix", world.repo.url_with(reader), clone)
    await git(clone, "commit", "--allow-empty", "-m", "More")
    with pytest.raises(AssertionError, match="403"):
        await git(clone, "push")
    await git(clone, "push", world.repo.url_with(world.github.token))
    assert world.pr.head == await git(clone, "rev-parse", "HEAD")

    fork = world.repo.open_pull_request(
        "fix", {"deep/er/file": "1\n", "deep.txt": "2\n"}, fork=True, author="eve"
    )
    await git(clone, "fetch", "origin", fork.head)
    assert await git(clone, "show", f"{fork.head}:deep/er/file") == "1"
    await git(world.repo.git.folder, "fsck", "--strict")

    copy = world.github.create_repository("acme/copy", source=clone)
    assert "changed" in copy.read(copy.open_pull_request("more", {"a": "1"}).head, "app.py")


async def test_an_app_must_sign_a_fresh_short_lived_jwt(world):
    app, other, now = world.github.install_app(), world.github.create_app(slug="other"), int(time.time())
    assert (await world.get("/app", headers=as_app(app))).json()["slug"] == "patchgate"
    for spoiled in ({"key": other.private_key}, {"exp": now - 1}, {"exp": now + 900}, {"iat": now + 300}):
        refusal(await world.get("/app", headers=as_app(app, **spoiled)), 401)


async def test_an_installation_token_is_narrowed_expires_and_keeps_what_it_was_minted_with(world):
    app = world.github.install_app({"pull_requests": "read"})
    world.github.create_repository("acme/other")
    old = await world.as_installation(app, repositories=["web"])
    refusal(await world.get("/repos/acme/other", headers=old), 404)
    refusal(await world.get("/user", headers=old), 403)
    assert "not granted" in refusal(await world.mint(app, permissions={"pull_requests": "write"}))

    app.request_permissions(pull_requests="write")
    refusal(await world.mint(app, permissions={"pull_requests": "write"}))
    app.accept_permissions()
    refused = await world.post(REVIEWS, json={"event": "APPROVE"}, headers=old)
    assert "resource not accessible by integration" in refusal(refused, 403)
    assert refused.headers["x-accepted-github-permissions"] == "pull_requests=write"
    new = await world.as_installation(app)
    assert (await world.post(REVIEWS, json={"event": "APPROVE"}, headers=new)).json()["user"][
        "login"
    ] == app.login

    app.expire_tokens()
    assert "bad credentials" in refusal(await world.get(R, headers=new), 401)


async def test_a_request_needs_a_user_agent_a_known_version_and_access(world):
    assert "user-agent" in refusal(await world.get(R, headers={"User-Agent": ""}), 403)
    refusal(await world.get(R, headers={"X-GitHub-Api-Version": "2001-01-01"}), 400)
    refusal(await world.get(R, headers=bearer(world.github.personal_token("stranger"))), 404)
    run = {"name": "patchgate", "head_sha": world.pr.head}
    assert "via a github app" in refusal(await world.post(f"{R}/check-runs", json=run), 403)


async def test_a_renamed_repository_redirects_also_under_the_enterprise_prefix(world):
    world.repo.rename("site")
    read, write = await world.get(f"/api/v3{R}/pulls?state=all"), await world.review()
    assert (read.status_code, write.status_code) == (301, 307)
    assert (
        read.headers["location"] == f"{world.github.url}/api/v3/repositories/{world.repo.id}/pulls?state=all"
    )
    assert (await world.send(write.next_request)).is_success
    assert (await world.get("/repos/ACME/Site")).json()["full_name"] == "acme/site"


async def test_lists_are_paged_and_an_unchanged_page_is_not_counted(world):
    ids = [world.pr.review("ann", "approved").id for _ in range(31)]
    first = await world.get(REVIEWS)
    last = await world.get(first.links["next"]["url"])
    assert [each["id"] for each in first.json() + last.json()] == ids
    assert "next" not in last.links

    again = {"If-None-Match": last.headers["etag"]}
    assert (await world.get(last.url, headers=again)).status_code == 304
    world.pr.review("ann", "approved")
    assert (await world.get(last.url, headers=again)).status_code == 200
    assert [call.counted for call in world.github.calls] == [True, True, False, True]


async def test_ci_has_githubs_traps(world):
    commit = f"{R}/commits/{world.pr.head}"
    combined = (await world.get(f"{commit}/status")).json()
    assert (combined["state"], combined["total_count"]) == ("pending", 0)
    world.pr.finish_ci("tests", "cancelled")
    world.pr.finish_ci("tests", "failure")
    world.pr.start_ci("tests", new_suite=True)
    world.pr.finish_ci("tests", "success")
    runs = (await world.get(f"{commit}/check-runs")).json()["check_runs"]
    assert [run["conclusion"] for run in runs] == ["success", "failure"]


async def test_a_merge_needs_the_present_head_its_required_checks_and_no_conflict(world):
    async def merge(pr, sha=None):
        return await world.put(f"{R}/pulls/{pr.number}/merge", json={"sha": sha or pr.head})

    rival, older = world.repo.open_pull_request("rival", {"app.py": "other\n"}), world.pr.head
    world.pr.push({"new.py": "1\n"})
    world.repo.require_checks("patchgate")
    assert "head branch was modified" in refusal(await merge(world.pr, older), 409)
    assert "required status check" in refusal(await merge(world.pr), 405)
    for pr in (world.pr, rival):
        await world.post(f"{R}/statuses/{pr.head}", json={"context": "patchgate", "state": "success"})
    assert world.pr.gate.state == "success"
    assert (await merge(world.pr)).json()["merged"]
    assert world.repo.read("main", "new.py") == "1\n"
    assert "not mergeable" in refusal(await merge(rival), 405)


async def test_resolving_a_thread_needs_contents_write(world):
    app = world.github.install_app()
    [comment] = world.pr.review(app.login, "commented", comments=[at(5)]).comments

    async def ask(query, **variables):
        body = {"query": query, "variables": variables}
        return (await world.post("/api/graphql", json=body, headers=await world.as_installation(app))).json()

    threads = (
        '{repository(owner:"acme", name:"web"){pullRequest(number:1){reviewThreads(first:9){nodes{id}}}}}'
    )
    [thread] = (await ask(threads))["data"]["repository"]["pullRequest"]["reviewThreads"]["nodes"]
    resolve = "mutation($id:ID!){resolveReviewThread(input:{threadId:$id}){thread{id}}}"
    assert (await ask(resolve, id=thread["id"]))["errors"][0]["type"] == "FORBIDDEN"
    assert not comment.resolved
    app.accept_permissions(contents="write")
    await ask(resolve, id=thread["id"])
    assert comment.resolved


@pytest.mark.parametrize("after", [False, True])
async def test_a_call_can_fail_before_or_after_it_takes_effect(world, after):
    for kind in (502, "drop", "silence"):
        world.github.faults.fail("POST", "/reviews", kind, after=after)
    assert (await world.review()).status_code == 502
    with pytest.raises(httpx2.TransportError):
        await world.review()
    unanswered = asyncio.create_task(world.review())
    await until(lambda: len(world.github.calls) == 3 and world.github.calls[2].fault)
    assert (await world.review()).is_success
    assert not unanswered.done()
    unanswered.cancel()
    assert len(world.pr.reviews) == (4 if after else 1)


async def test_a_rate_limit_holds_for_its_owner_alone_until_it_is_lifted(world):
    installation = await world.as_installation(world.github.install_app())
    world.github.faults.fail("GET", R, "secondary_limit", status=429, seconds=600)
    assert int((await world.get(R)).headers["retry-after"]) > 500
    assert "secondary rate limit" in refusal(await world.review(), 429)
    assert (await world.get(R, headers=installation)).is_success
    world.github.faults.clear()
    world.github.limits.hourly = 1
    assert (await world.get(R)).is_success
    spent = await world.get(R)
    assert (spent.status_code, spent.headers["x-ratelimit-remaining"]) == (403, "0")


async def test_a_review_can_be_held_after_its_effect_and_can_be_listed_late(world):
    world.github.faults.review_lag_s = 600
    hold = world.github.faults.hold("POST", "/reviews", after=True)
    posting = asyncio.create_task(world.review())
    await hold.reached()
    assert (len(world.pr.reviews), (await world.get(REVIEWS)).json(), posting.done()) == (1, [], False)
    hold.release()
    assert (await posting).is_success


async def test_the_same_seed_gives_the_same_faults(world):
    async def statuses():
        world.github.faults.clear()
        world.github.faults.at_random(7, 0.5, kinds=(500, 502))
        return [(await world.get("/user")).status_code for _ in range(20)]

    first = await statuses()
    assert set(first) == {200, 500, 502}
    assert await statuses() == first


async def test_webhooks_can_be_lost_held_reordered_and_repeated(world):
    hooks = world.github.webhooks
    # Mock GitHub itself is the receiver here, and has no such route.
    world.github.send_webhooks(f"{world.github.url}/hook", "secret")
    hooks.enabled = False
    world.pr.label("lost")
    hooks.enabled = True
    hooks.hold()
    await world.review()
    world.pr.close()
    assert not hooks.deliveries
    await hooks.release_in_order(reverse=True)
    again = hooks.repeat(hooks.deliveries[0])
    await hooks.delivered()
    assert [(each.action, each.status) for each in hooks.deliveries] == [
        ("closed", 404),
        ("submitted", 404),
        ("closed", 404),
    ]
    assert again.guid == hooks.deliveries[0].guid
