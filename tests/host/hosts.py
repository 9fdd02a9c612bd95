"""A real `patchgate host` process beside the real stack, and the tasks that it works on."""

import asyncio
import os
import shlex
import signal
import sys

import psutil

from tests.support.git import git
from tests.support.up import command_of
from tests.support.waiting import until

# A command agent that keeps what it was given, and then runs the test's script with its turn's number in $n.
AGENT = """\
journal=$1
n=$(($(ls "$journal" | grep -c message) + 1))
echo "$2" > "$journal/session-$n"; env > "$journal/env-$n"
cat > "$journal/draft"; mv "$journal/draft" "$journal/message-$n"
"""
EDIT = 'echo "# turn $n" >> cart.py; echo "Finished turn $n."'
HANG = "sleep 600"


def patchgate(stack, token, *arguments, environment=None, **options):
    variables = {"PATH": os.environ["PATH"], "PATCHGATE_URL": stack.url, "PATCHGATE_TOKEN": token}
    return asyncio.create_subprocess_exec(
        sys.executable, "-m", "patchgate", *arguments, env=variables | (environment or {}), **options
    )


class Host:
    def __init__(self, project, folder):
        self.project, self.stack, self.folder = project, project.stack, folder
        self.journal, self.home = folder / "journal", folder / "home"
        self.git_token = self.stack.github.personal_token("builder")
        self.token = self.process = None
        project.repo.add_collaborator("builder")
        for each in (self.journal, self.home):
            each.mkdir(parents=True)

    async def start(self, script=EDIT, *options, environment=None):
        """With no script, the options must name the agent."""
        if not self.token:
            made = await self.stack.api.call("POST", "/tokens", {"name": "builder", "role": "host"})
            self.id, self.token = made["id"], made["secret"]
            await git(self.folder, "clone", self.project.repo.url_with(self.git_token), "clone")
        if script:
            (self.folder / "agent.sh").write_text(AGENT + script)
            template = shlex.join(["sh", str(self.folder / "agent.sh"), str(self.journal), "{session}"])
            options = ("--command", template, *options)
        variables = {"HOME": str(self.home), "GH_TOKEN": self.git_token, **(environment or {})}
        with (self.folder / "host.log").open("w") as log:
            self.process = await patchgate(
                self.stack,
                self.token,
                "host",
                *options,
                environment=variables,
                cwd=self.folder / "clone",
                stdout=log,
                stderr=log,
            )
        await until(lambda: "Ready" in self.log or self.process.returncode is not None, "the host")
        assert "Ready" in self.log, self.log
        return self

    async def stop(self, how=signal.SIGINT):
        if self.process and self.process.returncode is None:
            self.process.send_signal(how)
            await self.process.wait()

    @property
    def log(self):
        return (self.folder / "host.log").read_text()

    def kept(self, what):
        """The agent's `message`, `session` or `env`, for each turn so far."""
        turns = range(1, len(list(self.journal.glob("message-*"))) + 1)
        return [(self.journal / f"{what}-{turn}").read_text() for turn in turns]

    async def agent_ends(self):
        script = str(self.folder / "agent.sh")
        await until(
            lambda: not any(script in command_of(each) for each in psutil.process_iter()), "the agent to end"
        )

    async def reaches_turn(self, turn):
        await until(lambda: len(self.kept("message")) >= turn, f"turn {turn}")


class Task:
    def __init__(self, project, created):
        self.project, self.api = project, project.stack.api
        self.id, self.card = created["issue"]["id"], created["approval"]

    @classmethod
    async def create(cls, project, prompt="Add discounts", **flags):
        return cls(
            project,
            await project.stack.api.call(
                "POST", "/tasks", {"project": project.key, "prompt": prompt, **flags}
            ),
        )

    @classmethod
    async def approved(cls, project, prompt="Add discounts", **flags):
        task = await cls.create(project, prompt, **flags)
        assert (await task.approve(task.card)).is_success
        return task

    async def approve(self, card, **options):
        return await self.api.post(
            f"/approvals/{card['id']}/approve", json={"input_hash": card["input_hash"]}, **options
        )

    async def issue(self):
        return await self.api.call("GET", f"/issues/{self.id}")

    async def shows(self, condition):
        async def shown():
            issue = await self.issue()
            assert condition(issue), issue
            return issue

        return await until(shown, "the issue")

    async def pull_request(self):
        def opened():
            pulls = self.project.repo.pull_requests.values()
            return next((pr for pr in pulls if pr.branch.startswith(f"agent/{self.id.lower()}-")), None)

        return self.project.follow(await until(opened, "the task's pull request"))

    async def merge_card(self):
        return (await self.shows(lambda issue: issue["approvals"]))["approvals"][0]

    async def count(self, event):
        return sum(item["type"] == event for item in await self.api.items(f"/issues/{self.id}/timeline"))

    async def agent_logs(self):
        runs = [run for run in await self.api.items(f"/issues/{self.id}/runs") if run["kind"] == "agent"]
        return [(await self.api.call("GET", f"/runs/{run['id']}/log"))["text"] for run in reversed(runs)]
