"""Which repository a submodule's address means. We never connect to the address itself."""

import posixpath
import re
from urllib.parse import urlsplit

_URL = re.compile(r"(?:https?|ssh|git|git\+ssh)://(?:[^/@]*@)?(?:www\.|ssh\.)?([^/:@]+)(?::\d+)?/(.+)", re.I)
_SCP = re.compile(r"(?:[^/@:]*@)?([^/:@]+):/?([^/].*)")
_NAME = re.compile(r"/([\w-]+/[\w.-]+?)(?:\.git)?", re.ASCII)


def repository_at(address: str, project: str, clone_url: str) -> str | None:
    """Its `owner/name`, or None unless it is on the forge of `project`, which is cloned from `clone_url`."""
    if address.startswith(("./", "../")):
        path = f"{project}/{address}"
    elif (found := _URL.fullmatch(address) or _SCP.fullmatch(address)) and _is_host_of(found[1], clone_url):
        path = found[2]
    else:
        return None
    name = _NAME.fullmatch(posixpath.normpath(f"/{path}"))
    return name[1] if name and name[1].partition("/")[2].strip(".") else None


def _is_host_of(host: str, url: str) -> bool:
    return host.lower() == re.sub(r"^(www|ssh)\.", "", urlsplit(url).hostname or "")
