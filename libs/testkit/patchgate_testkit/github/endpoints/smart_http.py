"""Fetching and pushing, served by git itself."""

import asyncio
import gzip
from asyncio.subprocess import DEVNULL, PIPE

from patchgate_testkit.github.access import require_push_access
from patchgate_testkit.github.git import ENVIRONMENT
from patchgate_testkit.github.records import Refusal
from patchgate_testkit.github.routing import Answer, Asked, route


@route("GET", "/{owner}/{repo}/info/refs", auth="git")
async def advertise(asked: Asked) -> Answer:
    service = asked.query.get("service", "")
    output = await _serve(asked, service, "--advertise-refs")
    if not output.startswith(b"000eversion 2"):
        banner = f"# service={service}\n".encode()
        output = b"%04x%s0000%s" % (len(banner) + 4, banner, output)
    return Answer(200, output, {"content-type": f"application/x-{service}-advertisement"})


@route("POST", "/{owner}/{repo}/git-upload-pack", auth="git")
@route("POST", "/{owner}/{repo}/git-receive-pack", auth="git")
async def exchange(asked: Asked) -> Answer:
    service = asked.call.route.rpartition("/")[2]
    output = await _serve(asked, service)
    if service == "git-receive-pack":
        asked.repo.notice_push(asked.token.login)
    return Answer(200, output, {"content-type": f"application/x-{service}-result"})


async def _serve(asked: Asked, service: str, *options: str) -> bytes:
    if service == "git-receive-pack":
        asked.token.require("contents=write")
        require_push_access(asked)
    elif service == "git-upload-pack":
        asked.token.require("contents=read")
    else:
        raise Refusal(403, "Please upgrade your git client.")
    request = gzip.decompress(asked.raw) if asked.headers.get("content-encoding") == "gzip" else asked.raw
    process = await asyncio.create_subprocess_exec(
        *("git", service.removeprefix("git-"), "--stateless-rpc", *options, str(asked.repo.git.folder)),
        env=ENVIRONMENT | {"GIT_PROTOCOL": asked.headers.get("git-protocol", "")},
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
    )
    return (await process.communicate(request))[0]
