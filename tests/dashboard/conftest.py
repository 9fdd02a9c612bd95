"""The system's Chromium, pointed at the real stack with mock GitHub and a scripted model."""

import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.support.waiting import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
# The first is the same engine without the browser's own interface, and much cheaper to open a window in.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
async def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        pytest.skip("chromium is not installed")
    async with async_playwright() as playwright:
        launched = await playwright.chromium.launch(executable_path=program, args=[LOOPBACK_ONLY])
        yield launched
        await launched.close()


@pytest.fixture
async def window(browser, stack):
    """Opens windows. A script error, a breach of the security policy or a foreign request fails the test."""
    contexts, complaints = [], []
    ours = (stack.url, f"{stack.github.url}/login/oauth/authorize")

    def hear(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            complaints.append(message.text)

    async def open_window(token=stack.admin_token, **options):
        contexts.append(await browser.new_context(base_url=stack.url, reduced_motion="reduce", **options))
        contexts[-1].set_default_timeout(PATIENCE_S * 1000)
        page = await contexts[-1].new_page()
        page.on("console", hear)
        page.on("pageerror", complaints.append)
        page.on("request", lambda sent: sent.url.startswith(ours) or complaints.append(sent.url))
        if token:
            await page.request.post("/login", form={"token": token}, max_redirects=0)
        return page

    yield open_window
    for context in contexts:
        await context.close()
    assert complaints == []


@pytest.fixture
async def page(window):
    return await window()
