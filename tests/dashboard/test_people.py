"""A team signs in with GitHub, and each person gets what their role on each repository allows."""

import json
import re

import pytest
from playwright.async_api import expect

from patchgate_contracts.people import CALLBACK_PATH
from patchgate_testkit.model import finding
from tests.dashboard.using import button, is_live, open_thread, propose_task
from tests.support.stack import FILES, Api, Project
from tests.support.waiting import until


@pytest.fixture(scope="module")
def stack_options():
    # A role is read again after four polls.
    return {"app": True, "environment": {"PATCHGATE_RECONCILE_S": "3"}}


@pytest.fixture
def sign_in(stack, window):
    stack.github.apps[0].callback_urls = [stack.url + CALLBACK_PATH]

    async def as_person(login, address="/", choice="Authorize"):
        page = await window(None)
        await page.goto(address)
        await page.get_by_role("link", name="Sign in with GitHub").click()
        await page.get_by_label("Username").fill(login)
        await button(page, choice).click()
        await page.wait_for_url(f"{stack.url}/**")
        return page

    return as_person


async def own_api(stack, page):
    await page.goto("/settings/tokens")
    await button(page, "Create token").click()
    return Api(stack.url, await page.locator(".secret").inner_text())


async def send_form(page, address, **fields):
    """The status of a form that the page need not offer."""
    csrf = await page.locator(".account [name=csrf]").get_attribute("value")
    return (await page.request.post(address, form={"csrf": csrf, **fields}, max_redirects=0)).status


async def listed_projects(page):
    await page.goto("/settings/projects")
    return await page.locator("[data-row] strong").all_inner_texts()


async def heard_until(lines, issue_id):
    heard = set()
    async for line in lines:
        if line.startswith("data:"):
            heard.add(json.loads(line.removeprefix("data:"))["issue_id"])
        if issue_id in heard:
            return heard - {None}
    raise AssertionError(f"The stream ended before {issue_id}.")


@pytest.mark.long
async def test_three_people_in_thirty_repositories(stack, page, sign_in):
    repos = [stack.github.create_repository(f"team/app{each:02}", FILES) for each in range(30)]
    await stack.api.call("PATCH", "/workspace", {"defaults": {"wait_for_ci": False}})
    await page.goto("/settings/import")
    await page.get_by_label("Automatic review").select_option("on")
    await button(page, "Import").click()
    await expect(page.locator(".toast")).to_contain_text("Added 30 projects.")
    web, books = stack.projects = [Project(stack, repos[each], f"APP{each:02}") for each in (0, 1)]
    for repo in repos:
        repo.add_collaborator("lead", "admin")
    web.repo.add_collaborator("writer", "write")
    books.repo.add_collaborator("writer", "read")
    web.repo.add_collaborator("reader", "read")
    stack.reviewer_requests_changes()
    own = web.open(author="writer")
    await own.next_review()
    own_id = (await own.issue())["id"]
    task, secret = await propose_task(stack, web), await propose_task(stack, books, "Hide the losses")
    task_id, secret_id = task["issue"]["id"], secret["issue"]["id"]

    lead, writer = await sign_in("lead"), await sign_in("writer")
    reader = await sign_in("reader", f"/issues/{task_id}")

    # By page: what each reads.
    await expect(reader.locator("#approvals")).to_contain_text("Add discounts")
    await expect(reader.locator("main button")).to_have_count(0)
    await until(lambda: _has_projects(lead, 30), "the lead's projects")
    assert await listed_projects(writer) == ["team/app00", "team/app01"]
    assert await listed_projects(reader) == ["team/app00"]
    for address in ("/", "/?q=losses", f"/?project={books.key}", "/insights", "/settings", "/settings/hosts"):
        assert (await reader.goto(address)).ok
        assert not re.search("Hide the losses|team/app01", await reader.content()), address
    for address in (f"/issues/{secret_id}", f"/settings/projects/{books.key}"):
        assert (await reader.goto(address)).status == 404

    # By page: what each decides. The server refuses what the page does not offer.
    def approving(proposed):
        return f"/approvals/{proposed['approval']['id']}/approve"

    def consent(proposed):
        return {"input_hash": proposed["approval"]["input_hash"]}

    assert await send_form(reader, approving(task), **consent(task)) == 403
    assert await send_form(writer, approving(secret), **consent(secret)) == 403
    assert await send_form(writer, f"/settings/projects/{web.key}/archive", on="true") == 403
    assert await send_form(lead, "/settings/pause", on="true") == 403
    await writer.goto("/")
    await expect(writer.locator("main")).to_contain_text("Hide the losses")
    await button(writer, "Approve").click()
    await expect(writer.locator(".toast")).to_contain_text(f"{task_id} is approved")
    await writer.goto(f"/issues/{task_id}")
    await expect(writer.locator("#timeline")).to_contain_text("writer")

    await open_thread(writer, own)
    await expect(button(writer, "Retry review")).to_be_visible()
    await expect(button(writer, "Dismiss")).to_have_count(0)
    overrule = f"/issues/{own_id}/pull-requests/{own.number}/continue-with-human-review"
    assert await send_form(writer, overrule) == 403
    await open_thread(lead, own)
    await button(lead, "Dismiss").click()
    await expect(writer.locator("#timeline")).to_contain_text("lead")
    await lead.goto(f"/settings/projects/{web.key}")
    await lead.locator("[name=max_attempts]").fill("5")
    await button(lead, "Save changes").click()
    await expect(lead.locator("#own-max_attempts")).to_contain_text("5")

    async with (
        await own_api(stack, lead) as leads,
        await own_api(stack, writer) as writers,
        await own_api(stack, reader) as readers,
    ):
        # By API, with a token of their own.
        async def statuses(method, path, body=None):
            return [
                (await api.request(method, path, json=body)).status_code for api in (readers, writers, leads)
            ]

        assert (await writers.call("GET", "/me"))["roles"] == {web.key: "write", books.key: "read"}
        assert {each["id"] for each in await readers.items("/issues")} == {own_id, task_id}
        assert [each["name"] for each in await readers.items("/tokens")] == ["reader"]
        assert await statuses("GET", f"/issues/{secret_id}") == [404, 200, 200]
        assert await statuses("POST", approving(secret), consent(secret)) == [404, 403, 200]
        assert await statuses("POST", "/issues", {"project": web.key, "title": "Tax"}) == [403, 201, 201]
        assert await statuses("PATCH", f"/projects/{web.key}", {"max_attempts": 4}) == [403, 403, 200]
        for role in ("person", "admin"):
            assert await statuses("POST", "/tokens", {"name": "more", "role": role}) == [403, 403, 403]
        assert await statuses("DELETE", f"/tokens/{(await leads.call('GET', '/me'))['id']}") == [
            404,
            404,
            204,
        ]
        run_id = (await readers.items(f"/issues/{own_id}/runs"))[0]["id"]
        assert (await readers.get(f"/runs/{run_id}/log")).is_success

        # By event stream.
        async with readers.stream("GET", "/events") as first, writers.stream("GET", "/events") as second:
            to_reader, to_writer = first.aiter_lines(), second.aiter_lines()
            await anext(to_reader), await anext(to_writer)
            in_books, in_web = (await books.create_issue())["id"], (await web.create_issue())["id"]
            assert in_books not in await heard_until(to_reader, in_web)
            assert in_books in await heard_until(to_writer, in_web)

            # Access is lost on GitHub, with pages and streams open.
            for person in (reader, writer):
                await open_thread(person, own)
                await is_live(person)
            for login in ("reader", "writer"):
                web.repo.add_collaborator(login, "none")
            async for _ in to_reader:
                pass
            assert (await readers.get("/issues")).status_code == 401
            await until(lambda: _is_hidden(writers, f"/runs/{run_id}/log"), "the writer to lose the project")
            in_web, in_books = (await web.create_issue())["id"], (await books.create_issue())["id"]
            assert in_web not in await heard_until(to_writer, in_books)
    await expect(writer.get_by_role("heading", name="Not found")).to_be_visible()
    await expect(reader.locator("#live")).to_have_text("Signed out")

    # Archiving keeps the history readable, and signing out ends the session.
    for project in (web, books):
        await stack.api.call("POST", f"/projects/{project.key}/archive")
    await stack.settle()
    assert (await writer.goto(f"/issues/{secret_id}")).ok
    cookies = await writer.context.cookies()
    await button(writer, "Sign out").click()
    await expect(writer.get_by_role("heading", name="Sign in")).to_be_visible()
    await writer.context.add_cookies(cookies)
    assert (await writer.request.get("/", max_redirects=0)).status == 303


async def test_a_finding_is_dismissed_with_no_number_unless_its_own_pull_request_is_ones_own(stack, sign_in):
    project = await stack.project()
    issue_id, findings = (await project.create_issue())["id"], {}
    for author in ("ann", "ben"):
        stack.reviewer_requests_changes(finding("cart.py", 2, f"A mistake by {author}"))
        pr = project.open(branch=f"{issue_id.lower()}-{author}", author=author)
        await pr.next_review()
        await pr.reaches(round="posted")
        latest = await stack.api.call("GET", f"/threads/{issue_id}/pr/review", number=pr.number)
        [findings[author]] = latest["round"]["findings"]

    async with await own_api(stack, await sign_in("ann")) as anns:

        async def dismiss(finding_id):
            return await anns.patch(f"/issues/{issue_id}/findings/{finding_id}", json={"state": "irrelevant"})

        assert (await dismiss(findings["ben"]["id"])).json() == findings["ben"] | {"state": "irrelevant"}
        assert "is your own pull request" in (await dismiss(findings["ann"]["id"])).text
        assert (await dismiss("unknown")).status_code == 404


async def test_a_stranger_and_a_sign_in_that_went_wrong_are_told_why(stack, sign_in):
    await stack.add_project(stack.github.create_repository("open/source", FILES, private=False))
    stranger = await sign_in("stranger")
    await expect(stranger.locator("main")).to_contain_text("stranger has no role on any project")
    await stranger.goto(f"{CALLBACK_PATH}?code=1&state=")
    await expect(stranger.locator("main")).to_contain_text("not started in this browser")
    assert await stranger.context.cookies() == []
    await expect((await sign_in("", choice="Cancel")).locator("main")).to_contain_text("did not sign you in")


async def _has_projects(page, count):
    return len(await listed_projects(page)) == count


async def _is_hidden(api, path):
    return (await api.get(path)).status_code == 404
