"""A stateful stand-in for GitHub, over HTTP on loopback, with real git behind it.

    github = GitHub(folder)
    async with github.serving():
        github.send_webhooks(url, secret)
        repo = github.create_repository("acme/web", {"app.py": "..."})
        pr = repo.open_pull_request("fix", {"app.py": "..."})
        pr.finish_ci("tests", "success")

People's actions are plain methods of `GitHub`, `App`, `Repository` and `PullRequest`, to be called from the
event loop's thread. `github.calls` is what clients asked, `github.faults` makes calls fail or wait, and
`github.webhooks` holds, repeats and records deliveries.
"""

from patchgate_testkit.github.accounts import App, Installation
from patchgate_testkit.github.hub import GitHub
from patchgate_testkit.github.pull_request import PullRequest
from patchgate_testkit.github.records import Call, CheckRun, Comment, Refusal, Review, ReviewComment, Status
from patchgate_testkit.github.repository import Repository

__all__ = [
    "App",
    "Call",
    "CheckRun",
    "Comment",
    "GitHub",
    "Installation",
    "PullRequest",
    "Refusal",
    "Repository",
    "Review",
    "ReviewComment",
    "Status",
]
