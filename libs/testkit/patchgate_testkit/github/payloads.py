"""The bodies of webhooks."""

from typing import TYPE_CHECKING, Any

from patchgate_testkit.github import shapes
from patchgate_testkit.github.records import Json

if TYPE_CHECKING:
    from patchgate_testkit.github.hub import GitHub
    from patchgate_testkit.github.repository import Repository


def payload(
    hub: "GitHub",
    event: str,
    action: str | None,
    repo: "Repository | None",
    sender: str,
    parts: dict[str, Any],
) -> Json:
    body: Json = ({"action": action} if action else {}) | parts | {"sender": shapes.user(hub, sender)}
    if repo is None:
        return body | {"installation": shapes.installation(parts["installation"])}
    body["repository"] = shapes.repository(repo)
    if installation := next(filter(None, (app.installation_for(repo) for app in hub.apps)), None):
        body["installation"] = shapes.identity("Installation", installation.id)
    if run := parts.get("check_run"):
        body["check_run"] = shapes.check_run(repo, run) | {"check_suite": shapes.check_suite(repo, run.suite)}
    if suite := parts.get("check_suite"):
        body["check_suite"] = shapes.check_suite(repo, suite)
    pr: Any = body.pop("pull_request", None)
    if event == "issue_comment":
        return body | {"issue": shapes.issue(pr), "comment": shapes.comment(pr, parts["comment"])}
    if pr:
        body["pull_request"] = shapes.pull_request(pr) | {"merged": pr.state == "merged"}
    if review := parts.get("review"):
        body["review"] = shapes.review(pr, review) | {
            "state": review.state.lower(),
            "body": review.body or None,
        }
    if comment := parts.get("comment"):
        body["comment"] = shapes.review_comment(pr, comment)
    return body
