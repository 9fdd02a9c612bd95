"""One round, one review, whatever GitHub does (mock GitHub)."""

import pytest

from patchgate_contracts.facts import RepositoryStatus
from patchgate_contracts.publishing import (
    CancelPost,
    PermissionsAccepted,
    PostRefused,
    PostStale,
    ReviewPosted,
    WithdrawRequestedChanges,
)
from tests.publisher.world import finding, head_of, review_order
from tests.support.waiting import until


def marker(order):
    return f"<!-- patchgate-review-round:{order.round_id} -->"


def ours(pr):
    return [review for review in pr.reviews if review.author in ("mock-reviewer", "patchgate[bot]")]


@pytest.mark.parametrize("app", [False, True])
async def test_a_whole_review_takes_nine_calls_and_its_echoes_none(world, app):
    if app:
        world.use_app()
    repo = await world.begin()
    await world.pull_request(repo, "warms-the-caches")
    await world.quiet()

    for verdict, calls in (("approved", 9), ("changes_requested", 8)):
        world.github.calls.clear()
        pr = await world.pull_request(repo, verdict)
        await world.gate(pr, "pending")
        await until(lambda pr=pr: pr.gate)
        order = await world.order(pr, verdict)
        posted = await world.outcome(order)
        await world.gate(pr, "success")
        await world.quiet()

        [review] = pr.reviews
        assert (review.id, review.commit_id, review.state) == (posted.review_id, pr.head, verdict.upper())
        assert marker(order) in review.body
        assert "https://patchgate.example/issues/WEB-1" in review.body
        assert pr.gate.state == "success"
        assert len(world.github.calls) == calls, list(world.github.calls)
    assert [(each.path, each.line) for each in pr.review_comments] == [("app.py", 5)]


async def test_an_order_that_comes_again_gets_the_same_review(world):
    pr = await world.pull_request(await world.begin())
    order = await world.order(pr)
    await world.cycles.bus.publish(order.model_copy(update={"post": 2}))

    first, second = await world.outcome(order), await world.outcome(order.model_copy(update={"post": 2}))
    assert [first.review_id] == [second.review_id] == [review.id for review in pr.reviews]


async def test_a_review_that_github_made_before_failing_is_adopted_even_when_listed_late(world):
    repo = await world.begin(github_listing_s=60)
    for kind in (502, "drop"):
        pr = await world.pull_request(repo, f"fails-with-{kind}")
        world.github.faults.review_lag_s = 3600
        world.github.faults.fail("POST", "/reviews", kind, after=True)
        world.github.calls.clear()
        order = await world.order(pr)
        await until(lambda: world.github.calls_to("GET", "/reviews"), "a search that finds nothing")
        pr.reviews[0].listed_from = 0
        await world.cycles.bus.publish(order.model_copy(update={"post": 2}))

        posted = await world.outcome(order.model_copy(update={"post": 2}))
        assert [review.id for review in pr.reviews] == [posted.review_id]


async def test_our_marker_is_found_on_the_third_page_and_a_copy_of_it_is_ignored(world):
    pr = await world.pull_request(await world.begin())
    world.github.webhooks.enabled = False
    order = review_order(head_of(pr))
    for _ in range(205):
        pr.review("alice", "commented", marker(order))
    world.github.faults.fail("POST", "/reviews", 502)
    world.github.faults.fail("POST", "/reviews", 502, after=True)
    await world.cycles.bus.publish(order)

    posted = await world.outcome(order)
    assert [review.id for review in ours(pr)] == [posted.review_id]
    assert len(world.github.calls_to("POST", "/reviews")) == 2


@pytest.mark.parametrize(("kind", "status"), [("secondary_limit", 429), ("primary_limit", 403)])
async def test_a_rate_limit_is_waited_out_without_another_call(world, kind, status):
    pr = await world.pull_request(await world.begin())
    await world.quiet()
    world.github.faults.fail("POST", "/reviews", kind, status=status, seconds=0.5)

    assert isinstance(await world.post(pr), ReviewPosted)
    assert len(pr.reviews) == 1
    assert [call.status for call in world.github.calls].count(status) == 1


async def test_a_refused_anchor_moves_to_the_body_and_the_rest_stay_inline(world):
    pr = await world.pull_request(await world.begin())
    findings = [finding("placed"), finding("astray", line=15)]
    await world.post(pr, findings=findings, hunks={"app.py": [(1, 40)]})

    [review] = pr.reviews
    assert [comment.line for comment in review.comments] == [5]
    assert "Defect astray" in review.body


async def test_findings_all_go_in_the_body_when_github_refuses_its_own_lines(world):
    pr = await world.pull_request(await world.begin())
    world.github.faults.fail("POST", "/reviews", 422, times=None, where=lambda call: call.request["comments"])
    await world.post(pr, findings=[finding(detail="It divides by zero.")])

    [review] = pr.reviews
    assert (review.state, review.comments) == ("CHANGES_REQUESTED", [])
    assert "It divides by zero." in review.body


async def test_our_own_pull_request_and_comment_mode_get_comments(world):
    repo = await world.begin()
    own = await world.pull_request(repo, "own", author=world.github.login)
    other = await world.pull_request(repo, "other")
    await world.post(own)
    await world.post(other, "approved", mode="comment")

    assert [review.state for review in own.reviews + other.reviews] == ["COMMENTED", "COMMENTED"]
    assert own.reviews[0].body.startswith("### Changes requested")
    assert "own pull request" in own.reviews[0].body


async def test_a_draft_review_of_the_tokens_owner_is_named_and_left_alone(world):
    pr = await world.pull_request(await world.begin())
    draft = pr.review(world.github.login, "pending", "Half a thought")

    refused = await world.post(pr)
    assert isinstance(refused, PostRefused) and not refused.permission
    assert "submit or discard that draft" in refused.reason
    assert (pr.reviews, draft.state) == ([draft], "PENDING")


@pytest.mark.parametrize("webhooks", [True, False])
async def test_a_403_names_both_halves_of_the_remedy_and_accepting_lets_the_same_result_post(world, webhooks):
    app = world.use_app({"pull_requests": "read", "contents": "read", "checks": "write", "statuses": "read"})
    pr = await world.pull_request(await (world.begin() if webhooks else world.begin_polling()))
    assert "Read & write" in world.status.problem
    order = await world.order(pr)

    refused = await world.outcome(order)
    assert refused.permission
    assert "Pull requests permission to Read & write" in refused.reason
    assert "accept that change on the installation" in refused.reason
    assert world.cycles.all(PermissionsAccepted) == []

    app.accept_permissions(pull_requests="write")
    assert await world.cycles.next(PermissionsAccepted) == PermissionsAccepted(project="WEB")
    assert (await world.policy.next(RepositoryStatus)).problem is None
    await world.cycles.bus.publish(again := order.model_copy(update={"post": 2}))
    assert (await world.outcome(again)).review_id == pr.reviews[0].id


async def test_nothing_is_posted_once_the_pull_request_has_moved_closed_or_become_a_draft(world):
    repo = await world.begin()
    repo.commit("release", {"other.py": ""})
    moves = {
        "push": lambda pr: pr.push({"more.py": ""}),
        "retarget": lambda pr: pr.retarget("release"),
        "close": lambda pr: pr.close(),
        "draft": lambda pr: pr.convert_to_draft(),
    }
    for name, move in moves.items():
        world.github.webhooks.enabled = True
        pr = await world.pull_request(repo, name)
        order, before = review_order(head_of(pr), number=pr.number), world.latest_facts(pr)
        world.github.webhooks.enabled = False
        move(pr)
        await world.cycles.bus.publish(order)

        assert isinstance(await world.outcome(order), PostStale)
        assert pr.reviews == []
        await world.facts(pr, lambda facts, before=before: facts.serial > before.serial)


async def test_a_cancelled_round_is_not_posted_or_else_is_dismissed(world):
    pr = await world.pull_request(await world.begin())
    early = review_order(head_of(pr))
    await world.tell(CancelPost, pr, round_id=early.round_id, reason="A person objected.")
    await world.quiet()
    await world.cycles.bus.publish(early)
    assert isinstance(await world.outcome(early), PostStale)
    assert pr.reviews == []

    hold = world.github.faults.hold("POST", "/reviews")
    late = await world.order(pr, "approved")
    await hold.reached()
    await world.tell(CancelPost, pr, round_id=late.round_id, reason="A person objected.")
    await world.hints_taken()
    hold.release()
    await until(lambda: [review.dismissal for review in pr.reviews] == ["A person objected."])


async def test_requested_changes_stand_until_a_complete_round_or_a_person_lifts_them(world):
    pr = await world.pull_request(await world.begin())
    await world.post(pr)
    pr.push({"more.py": ""})
    await world.post(pr, "commented", [], complete=False)
    await world.quiet()
    assert pr.reviews[0].state == "CHANGES_REQUESTED"

    await world.post(pr, "commented", [])
    await until(lambda: pr.reviews[0].state == "DISMISSED")

    posted = await world.post(pr)
    await world.tell(WithdrawRequestedChanges, pr, round_ids=[posted.round_id], reason="Alice took over.")
    await until(lambda: pr.reviews[-1].dismissal == "Alice took over.")


async def test_secrets_are_removed_and_a_suggestion_is_never_masked(world):
    pr = await world.pull_request(await world.begin())
    token = world.github.token
    leaking = finding(detail=f"It prints {token}.", evidence=token, suggestion=f"key = '{token}'")
    await world.post(pr, findings=[leaking], summary=token)

    [review] = pr.reviews
    written = review.body + review.comments[0].body
    assert token.removeprefix("ghp_") not in written
    assert "redacted" in written and "```suggestion" not in written
