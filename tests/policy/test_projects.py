"""Projects, and the names by which people find them."""

import asyncio

import pytest

from patchgate_contracts.base import Refused
from patchgate_contracts.facts import IssueChanged, RepositoryStatus
from patchgate_contracts.workspace import CreateProject, GetProject, ListProjects, UpdateProject
from patchgate_policy.core.names import repository_name
from tests.policy.neighbours import Repository, refusal


@pytest.mark.parametrize(
    "typed",
    [
        " acme/shop.js\r\n",
        "\ufeffacme/shop.js/",
        "acme/shop.js.git",
        "github.com/acme/shop.js",
        "HTTPS://www.GitHub.com/acme/shop.js.git/",
        "https://github.com/acme/shop.js/pull/7/files#diff",
        "https://github.com/acme/shop.js?tab=readme",
        "https://user:password@git.example.test:8443/acme/shop.js.git",
        "https://api.github.com/repos/acme/shop.js",
        "git@github.com:acme/shop.js.git",
        "ssh://git@ssh.github.com:443/acme/shop.js.git",
    ],
)
def test_a_repository_is_understood_however_it_is_written(typed):
    assert repository_name(typed) == "acme/shop.js"


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "shop",
        "a/b/c",
        "acme/..",
        "../x",
        "acme/",
        "a b/c",
        "acme/shöp",
        "acme/x?y",
        "https://github.com/acme",
    ],
)
def test_what_is_not_a_repository_is_refused(typed):
    with pytest.raises(Refused, match=r"^repository: "):
        repository_name(typed)


async def test_a_project_is_found_by_its_key_or_repository_in_any_form(repo, around):
    name = repo.names[0]
    made = await around.ask(
        CreateProject(key=repo.key.lower(), repository=f"git@github.com:{name.upper()}.git")
    )
    assert (made.key, made.repository, made.automatic_review_enabled) == (repo.key, name, False)
    for typed in (repo.key.lower(), name.lower(), f"https://github.com/{name}"):
        assert await around.ask(GetProject(key=typed)) == made


async def test_a_repository_gets_one_project_also_when_two_are_added_at_once(repo, around):
    orders = [CreateProject(key=f"{repo.key}X{n}", repository=repo.names[0].lower()) for n in range(4)]
    answers = await asyncio.gather(*map(around.ask, orders), return_exceptions=True)
    assert sorted(getattr(answer, "kind", "made") for answer in answers) == [*["conflict"] * 3, "made"]


async def test_a_key_is_not_given_twice(repo, around):
    await repo.add()
    again = CreateProject(key=repo.key.lower(), repository="acme/another")
    assert "exists" in await refusal(around.ask(again), "conflict")
    assert (await around.ask(GetProject(key=repo.key))).repository == repo.names[0]


async def test_a_renamed_repository_is_the_same_project(repo, around):
    await repo.add()
    task = await repo.new_issue()
    old, new = repo.names[0], f"Other/{repo.key}"
    repo.names.append(new)
    assert repo.key in await refusal(around.ask(CreateProject(key="SECOND", repository=new)), "conflict")

    await around.tell_policy(
        RepositoryStatus(project=repo.key, serial=2, repository=new, disabled=["checks"])
    )
    await around.tell_policy(RepositoryStatus(project=repo.key, serial=1, repository=old, problem="Lost"))
    project = await around.ask(GetProject(key=new))
    assert (project.key, project.problem, project.disabled) == (repo.key, None, ["checks"])
    assert (await around.cycles.next(IssueChanged, lambda it: it.issue.repository == new)).issue.id == task.id


async def test_a_second_project_that_turns_out_to_be_the_same_repository_says_so(repo, around):
    await repo.add()
    await around.ask(CreateProject(key="TWIN", repository="acme/an-old-name"))
    await around.tell_policy(RepositoryStatus(project="TWIN", serial=1, repository=repo.names[0]))
    assert repo.key in (await around.ask(GetProject(key="TWIN"))).problem


async def test_a_mistyped_repository_can_be_corrected_until_it_has_pull_requests(repo, around):
    assert (await around.ask(CreateProject(key=repo.key, repository="acme/tpyo"))).problem
    corrected = await around.ask(UpdateProject(key=repo.key, repository=repo.names[0]))
    assert (corrected.repository, corrected.problem) == (repo.names[0], None)

    await repo.pull_request(1, branch=(await repo.new_issue()).id)
    elsewhere = UpdateProject(key=repo.key, repository=Repository(around).names[0])
    assert "already has pull requests" in await refusal(around.ask(elsewhere), "conflict")
    repo.names.append(f"Moved/{repo.key}")
    assert (await around.ask(UpdateProject(key=repo.key, repository=repo.names[1]))).repository == repo.names[
        1
    ]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"max_atempts": 2}, "max_atempts"),
        ({"max_attempts": "2"}, "max_attempts"),
        ({"reviewer_provider": "openai"}, "pair"),
        ({"reviewer_model": None}, "pair"),
        ({"reviewer_provider": "checks", "reviewer_model": "big"}, "pair"),
    ],
)
async def test_a_wrong_setting_is_named_and_changes_nothing(repo, around, settings, named):
    before = await repo.add(reviewer_provider="anthropic", reviewer_model="big")
    assert named in await refusal(repo.set(mode="comment", **settings), "invalid")
    assert await around.ask(GetProject(key=repo.key)) == before


async def test_paging_lists_each_project_once(around):
    for _ in range(3):
        await Repository(around).add()
    everything, paged, after = await around.ask(ListProjects(limit=200)), [], None
    while True:
        page = await around.ask(ListProjects(limit=2, after=after))
        paged += page.items
        if not (after := page.next):
            break
    assert len(paged) >= 3
    assert paged == everything.items
