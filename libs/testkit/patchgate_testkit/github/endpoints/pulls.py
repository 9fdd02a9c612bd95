"""Reading, opening and merging pull requests."""

from uuid import uuid4

from patchgate_testkit.github import rules, shapes
from patchgate_testkit.github.access import require_push_access
from patchgate_testkit.github.accounts import grants
from patchgate_testkit.github.diffs import MAX_PATCH_LINES
from patchgate_testkit.github.pull_request import PullRequest
from patchgate_testkit.github.records import Json, Refusal, invalid, not_found
from patchgate_testkit.github.routing import PULL, REPO, Answer, Asked, route

_ENQUEUED = {"status": "enqueued", "details": {"message": "Pull request is in the merge queue."}}


@route("GET", REPO + "/pulls", "pull_requests=read")
def list_pulls(asked: Asked) -> list[Json]:
    query = asked.query
    state, sort = query.get("state", "open"), query.get("sort", "created")
    owner, _, branch = query.get("head", "").rpartition(":")
    found = [
        pr
        for pr in asked.repo.pull_requests.values()
        if state in ("all", "open" if pr.state == "open" else "closed")
        and query.get("base", pr.base) == pr.base
        # GitHub ignores a `head` that names no owner.
        and (
            not owner
            or (owner.lower(), branch) == ((pr.author if pr.fork else asked.repo.owner).lower(), pr.branch)
        )
    ]
    descending = query.get("direction", "desc" if sort == "created" else "asc") == "desc"
    found.sort(key=lambda pr: pr.updated_at if sort == "updated" else pr.number, reverse=descending)
    return [shapes.pull_request(pr) for pr in asked.page(found)]


@route("GET", REPO + "/commits/{commit_sha}/pulls", "pull_requests=read")
def list_pulls_of_commit(asked: Asked) -> list[Json]:
    sha = asked.commit(asked.names["commit_sha"])
    pulls = [pr for pr in asked.repo.pull_requests.values() if pr.state != "closed"]
    found = [pr for pr in pulls if sha in (pr.head, pr.merge_commit)]
    if not found:
        refs = asked.repo.git.run(
            "for-each-ref", "--format=%(refname)", "--contains", sha, "refs/pull"
        ).decode()
        found = [pr for pr in pulls if f"refs/pull/{pr.number}/head" in refs and sha in pr.commits()]
    return [shapes.pull_request(pr) for pr in asked.page(found)]


@route("POST", REPO + "/pulls", "pull_requests=write", status=201)
def create_pull(asked: Asked) -> Json:
    repo, base, branch = asked.repo, asked.required("base"), asked.required("head").rpartition(":")[2]
    title, body = asked.required("title"), asked.body.get("body") or ""
    if len(title) > 256:
        raise invalid("Issue", "title", "title is too long (maximum is 256 characters)")
    if len(body) > 65_536:
        raise invalid("Issue", "body", rules.TOO_LONG)
    known = base in repo.branches and branch in repo.branches
    if known and not repo.git.commits_between(repo.branches[base], repo.branches[branch]):
        raise invalid("PullRequest", "head", f"No commits between {base} and {branch}")
    draft = bool(asked.body.get("draft"))
    pr = repo.open_pull_request(
        branch, title=title, body=body, author=asked.token.login, base=base, draft=draft
    )
    return shapes.pull_request_in_full(pr)


@route("GET", PULL, "pull_requests=read", "contents=read")
def get_pull(asked: Asked) -> Json | Answer:
    pr = asked.pr
    if not asked.headers.get("accept", "").endswith(".diff"):
        return shapes.pull_request_in_full(pr)
    diff = asked.repo.git.run("diff", "-M", f"{pr.base_tip}...{pr.head}")
    if len(pr.files()) > 300 or diff.count(b"\n") > MAX_PATCH_LINES:
        error = {"resource": "PullRequest", "field": "diff", "code": "too_large"}
        raise Refusal(406, "Sorry, the diff exceeded the maximum number of lines or files", [error])
    return Answer(200, diff, {"content-type": "application/vnd.github.diff"})


@route("GET", PULL + "/files", "pull_requests=read")
def list_files(asked: Asked) -> list[Json]:
    return [
        shapes.changed_file(asked.repo, file)
        for file in asked.page(asked.pr.files()[: rules.MAX_LISTED_FILES])
    ]


@route("GET", PULL + "/commits", "pull_requests=read")
def list_commits(asked: Asked) -> list[Json]:
    return [shapes.commit(asked.repo, sha) for sha in asked.page(asked.pr.commits()[:250])]


@route("PUT", PULL + "/merge", "contents=write")
def merge(asked: Asked) -> Json:
    require_push_access(asked)
    method = asked.body.get("merge_method") or "merge"
    _check_merge(asked, method)
    if asked.repo.merge_queue:
        raise Refusal(405, "Repository rule violations found\n\nChanges must be made through the merge queue")
    sha = asked.pr.merge(asked.token.login, method)
    return {"sha": sha, "merged": True, "message": "Pull Request successfully merged"}


@route("PUT", PULL + "/merge-async", "contents=write", status=202)
def merge_later(asked: Asked) -> Json | Answer:
    """Only the pull request's state is checked at once. A broken rule shows in the result."""
    require_push_access(asked)
    pr, method = asked.pr, asked.body.get("merge_method") or min(asked.repo.merge_methods)
    if pr.state == "merged" or asked.repo.queue.entry_of(pr):
        return Answer(200, _standing(pr))
    if pr.state != "open" or pr.draft:
        return Answer(400, {"status": "failed", "details": {"message": "Pull Request is not mergeable"}})
    uuid = str(uuid4())
    try:
        _check_merge(asked, method)
        if asked.repo.merge_queue:
            asked.hub.merges[uuid] = _ENQUEUED
            asked.repo.queue.add(pr)
        else:
            pr.merge(asked.token.login, method)
            asked.hub.merges[uuid] = _standing(pr)
    except Refusal as refusal:
        asked.hub.merges[uuid] = {"status": "failed", "details": {"message": refusal.body["message"]}}
    details = {"message": "Merge request accepted", "uuid": uuid, "expected_head_sha": pr.head}
    return {"status": "pending", "details": details | {"merge_method": method, "merge_action": "default"}}


@route("GET", PULL + "/merge-async/{uuid}", "contents=read")
def get_merge(asked: Asked) -> Json:
    if asked.names["uuid"] not in asked.hub.merges:
        raise not_found()
    return asked.hub.merges[asked.names["uuid"]]


@route("GET", REPO + "/issues/{issue_number}/events", "issues=read", "pull_requests=read")
def list_events(asked: Asked) -> list[Json]:
    return [
        {
            "id": request.id,
            "event": "review_requested",
            "created_at": shapes.timestamp(request.created_at),
            "requested_reviewer": shapes.user(asked.hub, request.reviewer),
            **dict.fromkeys(("actor", "review_requester"), shapes.user(asked.hub, request.requester)),
        }
        for request in asked.page(asked.pr.review_requests)
    ]


def _standing(pr: PullRequest) -> Json:
    merged = {"status": "merged", "details": {"message": "Pull request merged", "sha": pr.merge_commit}}
    return merged if pr.state == "merged" else _ENQUEUED


def _check_merge(asked: Asked, method: str) -> None:
    rules.check_merge(asked.pr, asked.body.get("sha"), method)
    if asked.token.installation and not grants(asked.token.permissions, "workflows", "write"):
        for path in (file.path for file in asked.pr.files() if file.path.startswith(".github/workflows/")):
            message = f"refusing to allow a GitHub App to create or update workflow `{path}`"
            raise Refusal(403, f"{message} without `workflows` permission")
