"""Says how PostgreSQL and Redis are started, given a recipe's variables."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from patchgate_runner.core.change import HOME
from patchgate_runner.sandbox.protocol import SetupFailed
from patchgate_runner.sandbox.settings import SandboxSettings

DATA = f"{HOME}/data"
NOT_INSTALLED = 127
# Both servers print this once they listen.
READY = re.compile(rb"[Rr]eady to accept connections")

# Distributions keep the server's programs off PATH. Debian links some of them elsewhere.
_FIND_POSTGRES = f"""
for folder in $(ls -drv /usr/lib/postgresql/*/bin /usr/pgsql-*/bin 2>/dev/null); do PATH=$PATH:$folder; done
initdb=$(command -v initdb) || exit {NOT_INSTALLED}
bin=$(dirname "$(readlink -f "$initdb")")
"""
_INITIALISE_POSTGRES = f"""{_FIND_POSTGRES}
"$bin/initdb" -D {DATA} -U postgres -A trust -E UTF8 --locale=C.UTF-8 --no-sync --wal-segsize=1 >/dev/null &&
printf '%s\\n' fsync=off synchronous_commit=off full_page_writes=off shared_buffers=32MB max_wal_size=64MB \\
    "listen_addresses='localhost'" "unix_socket_directories=''" >>{DATA}/postgresql.conf &&
"$bin/postgres" --single -D {DATA} -c exit_on_error=on postgres >/dev/null
"""
_FIND_REDIS = f"server=$(command -v redis-server || command -v valkey-server) || exit {NOT_INSTALLED}"


@dataclass(frozen=True)
class Server:
    title: str
    image: str
    start: str
    # A script that fills DATA, and its input. It runs once, and each start gets a copy.
    initialise: tuple[str, str] | None = None
    # For the workspace's commands, where the recipe does not set them.
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Address:
    user: str
    password: str
    port: int | None
    name: str


def _postgres(env: Mapping[str, str], settings: SandboxSettings) -> Server:
    urls = _addresses(env, r"(?:postgres(?:ql)?|postgis|pgsql)(?:\+\w+)?")
    # A client that is given no names uses its account's, and a database named after its user.
    users = ["sandbox", env.get("POSTGRES_USER"), env.get("PGUSER"), *(url.user for url in urls)]
    databases = [*users, env.get("POSTGRES_DB"), env.get("PGDATABASE"), *(url.name for url in urls)]
    statements = [
        *(f"CREATE ROLE {name} SUPERUSER LOGIN" for name in _new_names(users)),
        *(f"CREATE DATABASE {name}" for name in _new_names(databases)),
    ]
    port = _port("PostgreSQL", env, "PGPORT", urls, 5432)
    return Server(
        "PostgreSQL",
        settings.sandbox_postgres_image,
        f'{_FIND_POSTGRES}exec "$bin/postgres" -D {DATA} -p {port}',
        (_INITIALISE_POSTGRES, "".join(f"{statement}\n" for statement in statements)),
        # A variable outranks a project's .env file. Only this one is safe, as no other host can be reached.
        {"PGHOST": "127.0.0.1"},
    )


def _redis(env: Mapping[str, str], settings: SandboxSettings) -> Server:
    urls = _addresses(env, "redis|valkey")
    options = ["--port", str(_port("Redis", env, "REDIS_PORT", urls, 6379)), "--save", "", "--dir", "/tmp"]
    # Redis refuses a password unless it has one, and then insists on it.
    if password := next(filter(None, [env.get("REDIS_PASSWORD"), *(url.password for url in urls)]), None):
        options += ["--requirepass", password]
    return Server(
        "Redis", settings.sandbox_redis_image, f'{_FIND_REDIS}\nexec "$server" {shlex.join(options)}'
    )


SERVERS: dict[str, Callable[[Mapping[str, str], SandboxSettings], Server]] = {
    "postgres": _postgres,
    "redis": _redis,
}


def _addresses(env: Mapping[str, str], schemes: str) -> list[_Address]:
    found = []
    for value in env.values():
        with suppress(ValueError):
            url = urlsplit(value.removeprefix("jdbc:"))
            if re.fullmatch(schemes, url.scheme):
                user, password, name = (
                    unquote(part or "") for part in (url.username, url.password, url.path)
                )
                found.append(_Address(user, password, url.port, name.strip("/")))
    return found


def _port(title: str, env: Mapping[str, str], variable: str, urls: list[_Address], usual: int) -> int:
    text = env.get(variable) or str(next((url.port for url in urls if url.port), usual))
    if not (re.fullmatch("[0-9]{4,5}", text) and 1024 <= int(text) <= 65535):
        raise SetupFailed(f"The {title} server did not start.\n{variable} must be a port above 1023.")
    return int(text)


def _new_names(names: list[str | None]) -> list[str]:
    """Quoted for SQL, and without those that every cluster has."""
    new = (
        name for name in dict.fromkeys(names) if name and name not in ("postgres", "template0", "template1")
    )
    return ['"{}"'.format(name.replace('"', '""')) for name in new]
