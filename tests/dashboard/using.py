"""What the dashboard's tests do more than once."""

from playwright.async_api import expect

from tests.support.stack import Api
from tests.support.waiting import until

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def open_thread(page, pr):
    await page.goto(f"/issues/{(await pr.issue())['id']}")


async def is_live(page):
    await expect(page.locator("#live")).to_have_text("Live")


class Host:
    """Speaks to the gateway as an agent host does."""

    def __init__(self, stack, project, secret):
        self._url, self._secret = stack.url, secret
        self._offer = {"agent": "scripted", "projects": [project.key], "instance": "first"}

    @classmethod
    async def enrol(cls, stack, project, name):
        return cls(stack, project, await stack.token("host", name))

    async def claim(self):
        self.work = (await until(self._claimed, "work for the host"))["work"]
        return self.work

    async def say(self, index, text):
        await self._post(f"/host/runs/{self.work['run_id']}/progress", {"index": index, "text": text})

    async def finish(self, **result):
        await self._post(f"/host/runs/{self.work['run_id']}/finish", {"session_id": "session-1", **result})

    async def _claimed(self):
        answer = await self._post("/host/claim", self._offer)
        return answer["work"] and answer

    async def _post(self, path, body):
        async with Api(self._url, self._secret) as api:
            return await api.call("POST", path, body)


async def propose_task(stack, project, prompt="Add discounts"):
    return await stack.api.call("POST", "/tasks", {"project": project.key, "prompt": prompt})


async def approved_task(stack, project):
    task = await propose_task(stack, project)
    approval = task["approval"]
    await stack.api.call(
        "POST", f"/approvals/{approval['id']}/approve", {"input_hash": approval["input_hash"]}
    )
    return task["issue"]
