"""Reviews."""

import time

from patchgate_testkit.github import rules, shapes
from patchgate_testkit.github.access import require_push_access
from patchgate_testkit.github.accounts import grants
from patchgate_testkit.github.records import MAX_BODY, Json, Review, not_found, unprocessable
from patchgate_testkit.github.routing import PULL, Asked, route

REVIEW = PULL + "/reviews/{review_id}"


def _visible(asked: Asked) -> list[Review]:
    return [each for each in asked.pr.reviews if each.state != "PENDING" or each.author == asked.token.login]


def _review(asked: Asked) -> Review:
    for review in _visible(asked):
        if review.id == int(asked.names["review_id"]):
            return review
    raise not_found()


@route("GET", PULL + "/reviews", "pull_requests=read")
def list_reviews(asked: Asked) -> list[Json]:
    listed = [review for review in _visible(asked) if review.listed_from <= time.monotonic()]
    return [shapes.review(asked.pr, review) for review in asked.page(listed)]


@route("POST", PULL + "/reviews", "pull_requests=write")
def create_review(asked: Asked) -> Json:
    body = asked.body
    if body.get("event") not in (None, "APPROVE", "REQUEST_CHANGES", "COMMENT"):
        raise unprocessable("Variable $event of type PullRequestReviewEvent was provided invalid value")
    event, text = body.get("event") or "PENDING", body.get("body") or ""
    review = asked.pr.review(
        asked.token.login, event, text, body.get("comments") or (), body.get("commit_id")
    )
    review.listed_from = time.monotonic() + asked.hub.faults.next_review_lag()
    # Whether GitHub looks at the App's permissions or at the token's is unknown, so this takes the stricter.
    review.counts = not asked.token.installation or grants(asked.token.permissions, "contents", "write")
    return shapes.review(asked.pr, review)


@route("GET", REVIEW, "pull_requests=read")
def get_review(asked: Asked) -> Json:
    return shapes.review(asked.pr, _review(asked))


@route("PUT", REVIEW, "pull_requests=write")
def edit_review(asked: Asked) -> Json:
    review, text = _review(asked), asked.required("body")
    if len(text) > MAX_BODY:
        raise unprocessable(rules.TOO_LONG)
    review.body = text
    asked.pr.touch("pull_request_review", "edited", asked.token.login, review=review)
    return shapes.review(asked.pr, review)


@route("DELETE", REVIEW, "pull_requests=write")
def delete_review(asked: Asked) -> Json:
    review = _review(asked)
    if review.state != "PENDING":
        raise unprocessable("Can not delete a non-pending pull request review")
    asked.pr.reviews.remove(review)
    return shapes.review(asked.pr, review)


@route("GET", REVIEW + "/comments", "pull_requests=read")
def list_comments_of_review(asked: Asked) -> list[Json]:
    return [shapes.review_comment(asked.pr, comment) for comment in asked.page(_review(asked).comments)]


@route("PUT", REVIEW + "/dismissals", "pull_requests=write")
def dismiss_review(asked: Asked) -> Json:
    require_push_access(asked)
    review = _review(asked)
    asked.pr.dismiss(review, asked.required("message"), asked.token.login)
    return shapes.review(asked.pr, review)
