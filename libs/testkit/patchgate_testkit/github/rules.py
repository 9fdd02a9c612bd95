"""The reviews, comments and merges that GitHub refuses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from patchgate_testkit.github.diffs import check_anchor
from patchgate_testkit.github.records import MAX_BODY, Json, Refusal, Review, invalid, unprocessable

if TYPE_CHECKING:
    from patchgate_testkit.github.pull_request import PullRequest

TOO_LONG = f"Body is too long (maximum is {MAX_BODY} characters)"
MAX_LISTED_FILES = 3000


def check_review(pr: "PullRequest", review: Review, comments: Sequence[Json]) -> None:
    if review.state not in ("APPROVED", "CHANGES_REQUESTED", "COMMENTED", "PENDING"):
        raise unprocessable("Variable $event of type PullRequestReviewEvent was provided invalid value")
    if pr.locked or pr.repo.archived:
        raise unprocessable("lock prevents review")
    if any(each.state == "PENDING" and each.author == review.author for each in pr.reviews):
        raise unprocessable("User can only have one pending review per pull request")
    if review.commit_id != pr.head and review.commit_id not in pr.commits():
        raise unprocessable("The commitOID is not part of the pull request")
    _check_verdict(pr, review, bool(comments))
    if any(len(body) > MAX_BODY for body in (review.body, *(each.get("body", "") for each in comments))):
        raise unprocessable(TOO_LONG)
    for each in comments:
        if not each.get("body", "").strip():
            raise unprocessable("Pull request review thread body can't be blank")
        files = pr.files(review.commit_id)[:MAX_LISTED_FILES]
        check_anchor(
            files, each.get("path", ""), each.get("line"), each.get("start_line"), each.get("side", "RIGHT")
        )


def _check_verdict(pr: "PullRequest", review: Review, has_comments: bool) -> None:
    verb = {"APPROVED": "approve", "CHANGES_REQUESTED": "request changes on"}.get(review.state)
    if verb and review.author.lower() == pr.author.lower():
        raise unprocessable(f"Review Can not {verb} your own pull request")
    # GitHub has been seen to accept an approval of a merged pull request.
    if review.state == "APPROVED" and pr.state == "closed":
        raise unprocessable("Review Can only approve open pull requests")
    if review.state in ("CHANGES_REQUESTED", "COMMENTED") and not review.body.strip() and not has_comments:
        raise unprocessable("Review You need to leave a comment indicating the requested changes.")


def check_comment(pr: "PullRequest", text: str) -> None:
    if pr.repo.archived:
        raise Refusal(403, "Repository was archived so is read-only.")
    if not text.strip():
        raise invalid("IssueComment", "body", "Body cannot be blank")
    if len(text) > MAX_BODY:
        raise invalid("IssueComment", "body", TOO_LONG)


def check_merge(pr: "PullRequest", sha: str | None, method: str) -> None:
    if pr.state != "open":
        raise Refusal(405, "Pull Request is not mergeable")
    if sha not in (None, pr.head):
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if pr.draft:
        raise Refusal(405, "Pull Request is still a draft")
    if method not in pr.repo.merge_methods:
        kind = {"merge": "Merge commits"}.get(method, f"{method.capitalize()} merges")
        raise Refusal(405, f"{kind} are not allowed on this repository.")
    for required in pr.repo.required.get(pr.base, ()):
        if not pr.repo.ci.satisfies(pr.head, required):
            raise Refusal(405, f'Required status check "{required.name}" is expected.')
    if pr.approvals < pr.repo.required_approvals:
        raise Refusal(405, "At least 1 approving review is required by reviewers with write access.")
