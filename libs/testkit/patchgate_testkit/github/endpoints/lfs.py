"""Git LFS: the batch API, and the separate storage that its answers point to."""

import json

from patchgate_testkit.github.records import Json, Refusal, not_found
from patchgate_testkit.github.routing import Answer, Asked, route

MEDIA_TYPE = "application/vnd.git-lfs+json"


@route("POST", "/{owner}/{repo}/info/lfs/objects/batch", "contents=read", auth="git")
def batch(asked: Asked) -> Answer:
    """An object that is not there is an error inside a 200."""
    if MEDIA_TYPE not in asked.headers.get("accept", ""):
        raise Refusal(406, "Not Acceptable")
    request = json.loads(asked.raw)
    if request["operation"] != "download":
        raise Refusal(403, "The mock takes no uploads. Use Repository.store_in_lfs.")
    objects = [wanted | _answer_for(asked, wanted) for wanted in request["objects"]]
    return Answer(200, json.dumps({"objects": objects}).encode(), {"content-type": MEDIA_TYPE})


def _answer_for(asked: Asked, wanted: Json) -> Json:
    if wanted["oid"] not in asked.repo.lfs_objects:
        return {"error": {"code": 404, "message": "Object does not exist on the server"}}
    href = f"{asked.hub.url}/lfs-storage/{asked.repo.id}/{wanted['oid']}?signature={asked.repo.lfs_signature}"
    return {"actions": {"download": {"href": href, "expires_in": 3600}}}


@route("GET", "/lfs-storage/{repository_id}/{oid}", auth="none")
def download(asked: Asked) -> Answer:
    if "authorization" in asked.headers:
        raise Refusal(400, "Only one auth mechanism allowed")
    repo = asked.hub.repositories.get(int(asked.names["repository_id"]))
    if repo is None or asked.query.get("signature") != repo.lfs_signature:
        raise not_found()
    return Answer(200, repo.lfs_objects[asked.names["oid"]], {"content-type": "application/octet-stream"})
