"""A new installation, from the link that `patchgate up` prints to the first review. Mock GitHub."""

import re

from playwright.async_api import expect

from tests.dashboard.using import button
from tests.support.stack import Project


async def test_the_printed_link_signs_in_once_and_leads_through_set_up(stack, window):
    [link] = re.findall(r"http\S+/login\?code=\S+", stack.deployment.log)
    repo = stack.repository()
    repo.require_checks("ci")
    page = await window(None)

    await page.goto(link)
    await expect(page).to_have_url("/")
    await expect(page.get_by_text("The installation is ready")).to_be_visible()
    await page.get_by_label("Repository").fill(repo.html_url)
    await page.get_by_label("Key").fill("my shop")
    await button(page, "Add project").click()
    await expect(page.locator(".error")).to_contain_text("Key: 'my shop' is not a project key.")
    await expect(page.get_by_label("Key")).to_be_focused()
    await page.get_by_label("Key").fill("shop")
    await button(page, "Add project").click()
    await expect(page.get_by_text("Waiting for the first pull request")).to_be_visible()

    pr = Project(stack, repo, "SHOP").open(title="The first")
    pr.finish_ci()
    await pr.next_review()
    await expect(page.locator("#status-approved")).to_contain_text("SHOP-1")

    await button(page, "Sign out").click()
    await expect(page).to_have_url("/login")
    await page.goto(link)
    await expect(page.get_by_role("alert")).to_contain_text("This link has been used")
