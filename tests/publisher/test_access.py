"""Credentials, installations, and finding a repository (mock GitHub)."""

import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import RepositoryStatus, SurveyRepository
from patchgate_contracts.operations import PublisherHealth
from patchgate_contracts.publishing import ReviewPosted
from patchgate_contracts.runs import GrantSource
from patchgate_publisher.settings import Settings
from patchgate_publisher.wiring import build
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import load
from tests.publisher.world import AFTER
from tests.support.waiting import until


async def faults_found(world, thorough=True):
    health = await world.gateway.bus.ask(PublisherHealth(thorough=thorough))
    return {(each.name, each.optional): each.detail for each in health.diagnoses if not each.ok}


async def test_without_credentials_it_calls_nothing_and_says_what_to_set(world):
    world.credentials = {}
    await world.begin()

    assert "Set GITHUB_TOKEN" in world.status.problem
    assert "Set GITHUB_TOKEN" in (await faults_found(world))["GitHub credentials", False]
    for asker, request in (
        (world.policy, SurveyRepository(repository="acme/web")),
        (world.runner, GrantSource(project="WEB")),
    ):
        with pytest.raises(Refused, match="Set GITHUB_TOKEN"):
            await asker.bus.ask(request)
    assert not world.github.calls


async def test_a_wrong_token_is_named_and_work_waits_for_a_restart_with_the_right_one(world):
    repo = world.repository()
    pr = repo.open_pull_request("fix", {"app.py": AFTER})
    async with world.replica(github_token="ghp_expired"):
        await world.watch(repo)
        assert "does not accept GITHUB_TOKEN" in world.status.problem
        assert ("GitHub credentials", False) in await faults_found(world)
        order = await world.order(pr)
        await world.hints_taken()
    await world.start()

    assert isinstance(await world.outcome(order), ReviewPosted)


async def test_an_app_that_is_installed_later_suspended_or_has_its_tokens_expire_carries_on(world):
    app = world.use_app(installed=False)
    await world.start(github_api_base=f"{world.github.url}/api/v3/")
    repo = await world.watch(world.repository())
    assert "install the App patchgate on it" in world.status.problem
    assert list(await faults_found(world, thorough=False)) == [("GitHub access (WEB)", True)]
    assert ("GitHub access (WEB)", False) in await faults_found(world)
    pr = repo.open_pull_request("fix", {"app.py": AFTER})

    app.install("acme")
    await world.facts(pr)
    app.installation.suspend()
    await world.policy.next(RepositoryStatus, lambda status: "suspended" in (status.problem or ""))
    order = await world.order(pr)
    app.installation.suspend(False)
    assert isinstance(await world.outcome(order), ReviewPosted)

    app.expire_tokens()
    assert isinstance(await world.post(pr), ReviewPosted)
    assert not any(optional is False for _, optional in await faults_found(world))


async def test_a_review_waits_while_the_app_is_uninstalled_and_is_posted_once_it_is_back(world):
    app = world.use_app()
    pr = await world.pull_request(await world.begin())

    app.installation.uninstall()
    await world.policy.next(RepositoryStatus, lambda status: "install the App" in (status.problem or ""))
    order = await world.order(pr)
    app.install("acme")

    assert isinstance(await world.outcome(order), ReviewPosted)
    assert len(pr.reviews) == 1


async def test_an_apps_token_is_for_one_repository_and_cannot_write_code(world):
    world.use_app(
        {"pull_requests": "write", "contents": "write", "checks": "write", "administration": "write"}
    )
    world.repository("acme/other")
    repo = await world.begin()
    await world.post(await world.pull_request(repo))

    for token in (token for token in world.github.tokens.values() if token.installation):
        assert token.repository_ids == {repo.id}
        assert (token.permissions["contents"], token.permissions.get("administration")) == ("read", None)


async def test_the_doctor_reads_an_apps_last_delivery(world):
    app = world.use_app()
    await world.pull_request(await world.begin())
    await world.quiet()
    assert ("GitHub webhook", True) not in await faults_found(world)

    app.events.remove("status")
    assert "Subscribe the App to status" in (await faults_found(world))["GitHub webhook", True]
    world.github.webhooks.deliveries[-1].status = 401
    assert "GITHUB_WEBHOOK_SECRET" in (await faults_found(world))["GitHub webhook", True]


@pytest.mark.parametrize("app", [False, True])
async def test_a_repository_is_followed_through_a_rename_and_a_transfer_whoever_takes_its_name(world, app):
    if app:
        world.use_app()
    world.github.webhooks.enabled = False
    await world.start(reconcile_s=0.1)
    repo = await world.watch(world.repository(), name="ACME/Web")
    assert (world.status.repository, world.status.repository_id) == ("acme/web", repo.id)
    pr = await world.pull_request(repo)

    repo.rename("site")
    await world.post(pr)
    await world.policy.next(RepositoryStatus, lambda status: status.repository == "acme/site")

    repo.transfer("globex")
    squatter = world.repository("acme/site").open_pull_request("fix", {"app.py": AFTER})
    await world.post(pr)
    moved = await world.policy.next(RepositoryStatus, lambda status: status.repository == "globex/site")
    assert (moved.repository_id, len(pr.reviews), squatter.reviews) == (repo.id, 2, [])


async def test_a_project_that_is_given_another_repository_starts_afresh(world):
    old = await world.pull_request(await world.begin())
    await world.post(old, "approved")
    new = world.repository("acme/api").open_pull_request("fix", {"api.py": ""})
    await world.watch(new.repo)

    await world.facts(new)
    await world.quiet()
    assert world.github.calls_to("PUT", "/dismissals") == []


async def test_a_rate_limited_installation_and_a_hanging_repository_hold_up_nobody(world):
    app = world.use_app(installed=False)
    for owner in ("acme", "globex"):
        app.install(owner)
    await world.start(github_timeout_s=600)
    limited, hanging, healthy = [
        await world.pull_request(await world.watch(world.repository(name), name[-3:].upper()))
        for name in ("acme/web", "globex/api", "globex/cli")
    ]
    limit = world.github.faults.fail("POST", "/acme/web/pulls/1/reviews", "secondary_limit", seconds=3600)
    await world.order(limited)
    await until(lambda: limit.calls)
    hold = world.github.faults.hold("GET", "", times=None, where=lambda call: "/globex/api/" in call.path)
    for number in range(40):
        hanging.repo.open_pull_request(f"backlog-{number}", {"app.py": AFTER})
    await hold.reached()
    await world.hints_taken()

    assert isinstance(await world.post(healthy), ReviewPosted)
    assert limited.reviews == []


async def test_writes_keep_to_the_pace_and_reads_do_not_wait_for_them(world):
    pr = await world.pull_request(await world.begin(writes_per_minute=0.01))
    for _ in range(8):
        await world.order(pr)
    await until(lambda: len(world.cycles.all(ReviewPosted)) == 5, "the writes that may come at once")

    pr.retitle("Still read")
    await world.facts(pr, lambda facts: facts.title == "Still read")
    assert len(pr.reviews) == 5


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("https://GitHub.com/", "https://api.github.com"),
        (" git.example.com/api/v3/\n", "https://git.example.com/api/v3"),
    ],
)
def test_the_apis_address_is_understood_as_typed(monkeypatch, typed, meant):
    monkeypatch.setenv("GITHUB_API_BASE", typed)
    assert load(Settings).github_api_base == meant


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"GITHUB_APP_ID": "7"}, "Set both GITHUB_APP_ID and"),
        ({"GITHUB_APP_ID": "7", "GITHUB_APP_PRIVATE_KEY_FILE": "absent.pem"}, "cannot be read"),
        ({"GITHUB_APP_ID": "7", "GITHUB_APP_PRIVATE_KEY_FILE": __file__}, "holds no RSA private key"),
        ({"GITHUB_TOKEN": "Bearer ghp_x"}, "GITHUB_TOKEN is not valid"),
        ({"GITHUB_API_BASE": "ftp://git.example.com"}, "GITHUB_API_BASE is not valid"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, tmp_path, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=message):
        build(load(Settings, data_dir=tmp_path))
