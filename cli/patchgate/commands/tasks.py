"""patchgate tasks"""

import sys
from typing import Annotated

import typer

from patchgate.commands._options import (
    WORK,
    Json,
    Limit,
    Target,
    Url,
    group,
    work,
)
from patchgate.output import cards, display, tables


def register(app: typer.Typer) -> None:
    commands = group(app, "tasks", WORK, "Give work to a coding agent.")
    commands.command("list")(list_all)
    commands.command()(create)
    commands.command()(reply)
    commands.command()(cancel)


def list_all(project: str | None = None, limit: Limit = 50, url: Url = None, as_json: Json = False) -> None:
    """List tasks, newest first."""
    with work(url) as api:
        tasks = display.first(api.issues(kind="task", project=project), limit)
    display.listing(tasks, as_json, tables.ISSUES, "No tasks.")


def create(
    project: str,
    prompt: Annotated[str, typer.Argument(help="What the agent should do; - reads standard input")],
    title: Annotated[str | None, typer.Option(help="If not the prompt's first line")] = None,
    pull_request: Annotated[bool, typer.Option(help="Open a pull request with the work")] = True,
    review: Annotated[bool, typer.Option(help="Review that pull request")] = True,
    approve: Annotated[bool, typer.Option("--approve", help="Approve the task at once")] = False,
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Create a task. Nothing starts until it is approved."""
    flags = {"create_pull_request": pull_request, "review_after_publish": review, "approve": approve}
    with work(url) as api:
        task = api.create_task({"project": project, "prompt": _or_stdin(prompt), "title": title, **flags})
    if as_json:
        return display.dump(task)
    cards.approval(task.approval)
    start = f"To start it: patchgate approvals approve {task.approval.id}"
    return display.say(f"\nCreated {task.issue.id}. {'The next free host takes it.' if approve else start}")


def reply(
    target: Target,
    text: Annotated[str, typer.Argument(help="What to tell the agent; - reads standard input")],
    url: Url = None,
    as_json: Json = False,
) -> None:
    """Send a message to a task's agent, in the same session."""
    with work(url) as api:
        issue = api.reply(target, _or_stdin(text))
    display.report(issue, as_json, f"Your reply goes to the agent of {issue.id}.")


def cancel(target: Target, url: Url = None, as_json: Json = False) -> None:
    """Stop a task's agent for good. Its open pull requests stay open."""
    with work(url) as api:
        issue = api.cancel(target)
    display.report(issue, as_json, f"Cancelled {issue.id}.")


def _or_stdin(text: str) -> str:
    if text != "-":
        return text
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
