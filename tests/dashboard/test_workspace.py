"""The overview, the settings and the insights, in Chromium. Mock GitHub, scripted model."""

import pytest
from playwright.async_api import expect

from patchgate_testkit import model as scripts
from tests.dashboard.using import Host, approved_task, button, is_live, open_thread

PHONE = {"width": 360, "height": 740}


async def test_issues_are_grouped_by_status_and_found_by_search_and_filters(stack, page):
    project, other = await stack.project(), await stack.project()
    await project.open(title="Round the invoices").next_review()
    await project.create_issue("Print the invoices")
    await other.create_issue("Archive the invoices")
    await page.goto("/")
    await expect(page.locator("#status-approved")).to_contain_text("Round the invoices")
    await expect(page.locator("#status-todo")).to_contain_text("Print the invoices")
    titles = page.locator(".issue .title")

    await page.get_by_role("searchbox").fill("INVOICE")
    await page.get_by_label("Project").select_option(project.key)
    await button(page, "Search").click()
    await expect(titles).to_have_text(["Print the invoices", "PR #1: Round the invoices"])
    await page.get_by_label("Kind").select_option("tracking")
    await button(page, "Search").click()
    await expect(titles).to_have_text(["PR #1: Round the invoices"])
    await page.get_by_label("Status").select_option("merged")
    await button(page, "Search").click()
    await expect(page.get_by_text("No issue matches")).to_be_visible()

    await page.goto(f"/?project={project.key}")
    for key in ("j", "j", "k", "Enter"):
        await page.keyboard.press(key)
    await expect(page.get_by_role("heading", level=1)).to_have_text("Print the invoices")


async def test_a_list_shows_and_finds_the_repository_the_author_and_the_worst_finding(stack, window):
    stack.reviewer_requests_changes(
        scripts.finding("cart.py", 1, "The name says little", severity="low"),
        scripts.finding("cart.py", 2, "Overflows on wombats"),
    )
    project = await stack.project()
    await project.open(title="Hers", author="Lister").next_review()
    stack.reviewer_approves()
    await project.open(title="His", author="lister-2").next_review()
    page = await window(await stack.token("viewer", "lister"))
    titles = page.locator(".issue .title")

    await page.goto("/")
    await page.get_by_role("link", name="Mine").click()
    await expect(titles).to_have_text(["PR #1: Hers"])
    for text in (project.repo.full_name, "Lister", "High and 1 more: Overflows on wombats"):
        await expect(page.locator(".issue")).to_contain_text(text)

    for query, found in (
        (f"q={project.repo.full_name}", ["PR #2: His", "PR #1: Hers"]),
        ("q=lister-2", ["PR #2: His"]),
        ("q=wombat", ["PR #1: Hers"]),
        (f"severity=high&project={project.key}", ["PR #1: Hers"]),
    ):
        await page.goto(f"/?{query}")
        await expect(titles).to_have_text(found)


async def test_a_long_list_goes_on_with_its_filter_on_another_page(stack, page):
    project = await stack.project()
    for number in range(51):
        await project.create_issue(f"Chore {number}")
    await page.goto(f"/?project={project.key}")
    await expect(page.locator(".issue .title").first).to_have_text("Chore 50")

    await page.get_by_role("link", name="Older issues").click()

    await expect(page.locator(".issue .title")).to_have_text(["Chore 0"])


async def test_a_wrong_setting_is_named_and_everything_typed_is_kept(stack, window):
    project = await stack.project()
    page = await window(java_script_enabled=False)
    await page.goto(f"/settings/projects/{project.key.lower()}")
    await expect(page.get_by_text("does not reach issues that already have a pull request")).to_be_visible()
    await page.get_by_label("Instructions").fill("Mind the rounding.\n</textarea>")
    await page.get_by_label("Attempts in a cycle").fill("many")
    await page.get_by_label("Provider").select_option("anthropic")
    await page.get_by_label("Review pull requests automatically").uncheck()

    await button(page, "Save changes").click()
    await expect(page.locator(".error")).to_have_text("Attempts in a cycle: it should be a valid integer.")
    await expect(page.get_by_label("Attempts in a cycle")).to_have_value("many")
    await page.get_by_label("Attempts in a cycle").fill(" 5 ")
    await button(page, "Save changes").click()
    await expect(page.locator(".error")).to_contain_text("chosen as a pair")
    await page.get_by_label("Model", exact=True).fill("a-model")
    await button(page, "Save changes").click()

    await expect(page.locator(".toast")).to_contain_text("the frozen policy stands")
    saved = await stack.api.call("GET", f"/projects/{project.key}")
    assert saved["reviewer_instructions"] == "Mind the rounding.\n</textarea>"
    assert (saved["max_attempts"], saved["automatic_review_enabled"]) == (5, False)
    assert (saved["reviewer_provider"], saved["reviewer_model"]) == ("anthropic", "a-model")


@pytest.mark.parametrize("form", ["project", "defaults"])
async def test_a_stale_form_keeps_newer_changes_and_asks_before_replacing_one(stack, page, form):
    project = await stack.project()

    async def colleague_sets(**settings):
        if form == "project":
            return await stack.api.call("PATCH", f"/projects/{project.key}", settings)
        return (await stack.api.call("PATCH", "/workspace", {"defaults": settings}))["defaults"]

    async def saved():
        if form == "project":
            return await stack.api.call("GET", f"/projects/{project.key}")
        return (await stack.api.call("GET", "/workspace"))["defaults"]

    before = await saved()
    await page.goto(f"/settings/projects/{project.key}" if form == "project" else "/settings/defaults")
    newer = {"approve_on_checks": True, "skip_labels": ["wip"], "reviewer_instructions": "One\r\ntwo "}
    await colleague_sets(**newer)
    await page.get_by_label("Rounds for an issue").fill("40")
    await button(page, "Save changes").click()
    await expect(page.locator(".toast")).to_contain_text("Saved")
    assert (await saved()).items() >= (newer | {"max_issue_rounds": 40}).items()

    await colleague_sets(max_issue_rounds=30, approve_on_checks=False)
    await page.get_by_label("Rounds for an issue").fill("45")
    await page.get_by_label("Instructions").fill("Three")
    await button(page, "Save changes").click()
    await expect(page.locator(".error")).to_contain_text("somebody else has changed this to “30”")
    await expect(page.get_by_label("Approve without a model")).not_to_be_checked()
    assert (await saved())["max_issue_rounds"] == 30
    await button(page, "Save changes").click()
    await expect(page.locator(".toast")).to_contain_text("Saved")
    wanted = {"max_issue_rounds": 45, "reviewer_instructions": "Three", "approve_on_checks": False}
    assert (await saved()).items() >= wanted.items()
    await colleague_sets(**{name: before[name] for name in (*newer, *wanted)})


async def test_another_provider_can_be_chosen_for_the_same_model(stack, page):
    project = await stack.project(reviewer_provider="openai-chat", reviewer_model="scripted")
    await page.goto(f"/settings/projects/{project.key}")
    await page.get_by_label("Provider").select_option("openai")
    await button(page, "Save changes").click()
    await expect(page.locator(".toast")).to_contain_text("Saved")
    saved = await stack.api.call("GET", f"/projects/{project.key}")
    assert (saved["reviewer_provider"], saved["reviewer_model"]) == ("openai", "scripted")


async def test_the_monthly_cap_is_set_shown_as_reached_and_removed(stack, page):
    await stack.project()
    await page.goto("/settings")
    await page.get_by_label("US dollars a month").fill("0")
    await button(page, "Save cap").click()
    await expect(page.locator("#monthly-cap")).to_contain_text("of $0.00")
    await expect(page.get_by_label("US dollars a month")).to_have_value("0.00")

    await page.goto("/")
    await page.get_by_role("link", name="Change the cap").click()
    await page.get_by_label("US dollars a month").fill("")
    await button(page, "Save cap").click()
    await expect(page.locator("#monthly-cap")).to_contain_text("with no cap")


async def test_a_new_token_is_shown_once_and_revoking_it_signs_its_page_out(stack, window):
    await stack.project()
    admin, guest = await window(), await window(None)
    await admin.goto("/settings/tokens")
    await admin.get_by_label("Name").fill("auditor")
    await button(admin, "Create token").click()
    secret = await admin.locator(".secret").inner_text()

    await guest.goto("/insights?days=7")
    await guest.get_by_label("Token").fill(f" {secret} ")
    await button(guest, "Sign in").click()
    await expect(guest).to_have_url("/insights?days=7")
    await is_live(guest)

    await admin.goto("/settings/tokens")
    assert secret not in await admin.content()
    admin.on("dialog", lambda question: question.accept())
    await button(admin.locator(".row", has_text="auditor"), "Revoke").click()
    await expect(admin.locator(".row", has_text="auditor")).to_contain_text("Revoked")
    await admin.goto("/settings")
    await admin.get_by_role("switch", name="Pause the workspace").click()
    await expect(guest.locator("#live")).to_have_text("Signed out")


async def test_a_pause_holds_a_review_and_says_so_until_it_is_lifted(stack, page):
    project = await stack.project()
    await page.goto("/settings")
    await page.get_by_role("switch", name="Pause the workspace").click()
    await expect(page.get_by_role("switch")).to_be_checked()
    pr = project.open()
    await open_thread(page, pr)
    await expect(page.locator(".reason")).to_contain_text("paused")

    await button(page, "Resume").click()

    await pr.next_review()
    await expect(page.locator("#status")).to_have_text("Approved")


async def test_insights_chart_what_was_posted(stack, page):
    stack.reviewer_requests_changes()
    project = await stack.project()
    await page.goto(f"/insights?project={project.key}")
    await expect(page.get_by_text("No reviews in the last 30 days")).to_be_visible()
    pr = project.open()
    await pr.next_review()
    stack.reviewer_approves()
    pr.push()
    await pr.next_review()

    await expect(page.locator(".tiles .big").first).to_have_text("2")
    await expect(page.get_by_role("img", name="Verdicts").locator("rect")).to_have_count(2)
    await expect(page.locator(".shares p")).to_have_text(["Reproduced 00%", "Fixed 1100%", "Dismissed 00%"])
    for table, name in (
        ("#by-repository", project.repo.full_name),
        ("#by-author", (await pr.view())["author"]),
    ):
        await expect(page.locator(f"{table} td")).to_contain_text([name, "2", "1", "1", "0", "1"])


async def test_every_page_fits_a_phone_and_a_deleted_host_is_gone(stack, window):
    stack.reviewer_requests_changes()
    project = await stack.project()
    pr = project.open(title="Unbroken" * 20, branch="long/" + "branch" * 20)
    await pr.next_review()
    await approved_task(stack, project)
    host = await Host.enrol(stack, project, "workstation" * 10)
    await host.claim()
    await host.finish(outcome="done")
    page = await window(viewport=PHONE, color_scheme="dark")
    settings = ("", "/projects", f"/projects/{project.key}", "/tokens", "/hosts")

    for address in (
        "/",
        f"/issues/{project.key}-1",
        "/tasks/new",
        "/insights",
        *(f"/settings{s}" for s in settings),
    ):
        assert (await page.goto(address)).ok
        assert (address, await page.evaluate("document.documentElement.scrollWidth")) == (
            address,
            PHONE["width"],
        )

    await page.goto(f"/?q={project.key}-1")
    status, time = [await page.locator(f".issue {part}").last.bounding_box() for part in (".badge", "time")]
    assert status["y"] >= time["y"] + time["height"]

    await page.goto("/settings/hosts")
    page.on("dialog", lambda question: question.accept())
    await button(page, "Delete").click()
    await expect(page.get_by_text("No host has connected")).to_be_visible()
