"""Who is calling, and whether they may."""

import base64
import time
from urllib.parse import urlencode

import jwt

from patchgate_testkit.github.accounts import App, Token
from patchgate_testkit.github.records import Refusal, not_found
from patchgate_testkit.github.repository import Repository
from patchgate_testkit.github.routing import Asked, Route

API_VERSIONS = ("2022-11-28", "2026-03-10")
_CHALLENGE = {"www-authenticate": 'Basic realm="GitHub"'}


def authenticate(asked: Asked, route: Route) -> None:
    if "user-agent" not in asked.headers or not asked.headers["user-agent"]:
        message = (
            "Request forbidden by administrative rules. Please make sure your request has a User-Agent header"
        )
        raise Refusal(403, message)
    version = asked.headers.get("x-github-api-version", API_VERSIONS[0])
    if version not in API_VERSIONS:
        raise Refusal(
            400, f"The version you specified in the X-GitHub-API-Version header, {version}, is not supported."
        )
    scheme, _, credential = asked.headers.get("authorization", "").partition(" ")
    if route.auth == "jwt":
        asked.app = _app(asked, credential)
        asked.call.login = asked.app.login
    elif route.auth != "none":
        if scheme.lower() == "basic":
            user, _, password = base64.b64decode(credential).decode().partition(":")
            credential = password or user
        asked.token = _token(asked, credential, _CHALLENGE if route.auth == "git" else None)
        asked.call.login = asked.token.login


def _token(asked: Asked, text: str, challenge: dict[str, str] | None) -> Token:
    token = asked.hub.tokens.get(text)
    if token is None or not token.valid:
        raise Refusal(401, "Bad credentials" if text else "Requires authentication", headers=challenge)
    if token.installation and token.installation.suspended:
        raise Refusal(403, "This installation has been suspended")
    if token.installation and time.time() < token.made_at + token.installation.app.token_lag_s:
        status = token.installation.app.token_lag_status
        words = "Bad credentials" if status == 401 else "Resource not accessible by integration"
        raise not_found() if challenge else Refusal(status, words)
    return token


def _app(asked: Asked, text: str) -> App:
    try:
        claims = jwt.decode(text, options={"verify_signature": False})
        app = next(
            (app for app in asked.hub.apps if str(claims.get("iss")) in (str(app.id), app.client_id)), None
        )
        if app is None:
            raise Refusal(404, "Integration not found")
        jwt.PyJWS().decode(text, app.public_key, algorithms=["RS256"])
    except jwt.PyJWTError:
        raise Refusal(401, "A JSON web token could not be decoded") from None
    now, issued, expires = time.time(), claims.get("iat"), claims.get("exp")
    if not isinstance(issued, int) or issued > now:
        raise Refusal(401, "'Issued at' claim ('iat') must be an Integer representing a time in the past")
    if not isinstance(expires, int) or expires <= now:
        raise Refusal(
            401, "'Expiration time' claim ('exp') must be a numeric value representing a future time"
        )
    if expires > now + 600:
        raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
    return app


def authorise(asked: Asked, route: Route) -> None:
    """Finds the repository, and checks the route's permission."""
    if "repo" in asked.names:
        name = f"{asked.names['owner']}/{asked.names['repo']}"
        repo = asked.hub.names.get(name.lower().removesuffix(".git" if route.auth == "git" else ""))
        if repo is None or not (route.auth == "jwt" or asked.token.sees(repo) or _is_open(repo, route)):
            raise not_found()
        if route.auth != "git" and repo.full_name.lower() != name.lower():
            location = asked.url.replace(f"/repos/{name}", f"/repositories/{repo.id}", 1)
            location += f"?{urlencode(asked.query)}" if asked.query else ""
            raise Refusal(
                301 if route.method == "GET" else 307, "Moved Permanently", headers={"location": location}
            )
        asked.repo = repo
    if route.needs:
        asked.token.require(*route.needs)


def _is_open(repo: Repository, route: Route) -> bool:
    """Any token reads a public repository, whichever installation it is of."""
    return not repo.private and (route.method == "GET" or route.template.endswith(("-upload-pack", "/batch")))


def require_push_access(asked: Asked) -> None:
    """A person's token can do no more than the person."""
    if not asked.token.installation and asked.repo.role_of(asked.token.login) in ("read", "triage"):
        raise not_found()
