"""Reads the operator's package mirrors, and writes the same settings for setup without their credentials."""

import base64
import configparser
import json
import netrc
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

from patchgate_runner.execution.setup.guard import Mirror

# Offline, cargo and Maven find their downloads only under the mirror's name. The other files are removed.
KEPT = (".cargo/config.toml", ".m2/settings.xml")
_GO_VARIABLES = ("GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB")


@dataclass
class Mirrors:
    places: list[Mirror] = field(default_factory=list)
    # By their paths in HOME. As a user's settings, they yield to a repository's own.
    files: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    # Files of certificate authorities that the settings name.
    authorities: list[str] = field(default_factory=list)
    # For the log.
    notes: list[str] = field(default_factory=list)


def read_mirrors(env: Mapping[str, str], home: Path) -> Mirrors:
    reader = _Reader({name: value for name, value in env.items() if value}, home)
    tools: dict[str, Callable[[], None]] = {
        "Python": reader.python,
        "npm": reader.npm,
        "Go": reader.go,
        "Cargo": reader.cargo,
        "Maven": reader.maven,
    }
    for name, read in tools.items():
        try:
            read()
        except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError, configparser.Error):
            # The error itself may quote a password.
            reader.found.notes.append(f"the runner's {name} mirror settings cannot be used, and are ignored")
    return reader.found


def basic(user: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"


class _Reader:
    def __init__(self, env: Mapping[str, str], home: Path) -> None:
        self._env, self._home = env, home
        self._config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
        self.found = Mirrors()

    def python(self) -> None:
        env, pip = self._env, self._pip_settings()
        uv = tomllib.loads(_text(env.get("UV_CONFIG_FILE"), self._config / "uv/uv.toml", "/etc/uv/uv.toml"))
        named = [env.get(name) for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")]
        named += [each["url"] for each in uv.get("index", ()) if each.get("default")]
        main = next(filter(None, [*named, uv.get("index-url"), pip.get("index-url")]), None)
        extra = (
            env.get("UV_EXTRA_INDEX_URL") or env.get("PIP_EXTRA_INDEX_URL") or pip.get("extra-index-url", "")
        )
        self.found.authorities.append(pip.get("cert", ""))
        # uv lets a name come first, as in `corp=https://...`.
        index = [self._add(re.sub(r"^[\w-]+=", "", main))] if main else []
        extras = [self._add(url) for url in extra.split()]
        if index or extras:
            plain = [urlsplit(url).netloc for url in index + extras if url.startswith("http:")]
            options = {"index-url": index, "extra-index-url": extras, "trusted-host": plain}
            lines = [f"{name} = {' '.join(values)}\n" for name, values in options.items() if values]
            self.found.files[".config/pip/pip.conf"] = "".join(["[global]\n", *lines])
            lines = [f"index-url = {json.dumps(url)}\n" for url in index]
            self.found.files[".config/uv/uv.toml"] = "".join(
                [*lines, f"extra-index-url = {json.dumps(extras)}\n"]
            )

    def _pip_settings(self) -> dict[str, str]:
        parser, named = configparser.RawConfigParser(), self._env.get("PIP_CONFIG_FILE", "")
        usual = ["/etc/xdg/pip/pip.conf", "/etc/pip.conf", f"{self._home}/.pip/pip.conf"]
        parser.read([] if named == os.devnull else [*usual, f"{self._config}/pip/pip.conf", named])
        sections = [parser[name] for name in ("global", "install") if name in parser]
        return {name.replace("_", "-"): value for section in sections for name, value in section.items()}

    def npm(self) -> None:
        env = {name.lower(): value for name, value in self._env.items()}
        settings = _assignments(
            self._expanded(_text(env.get("npm_config_userconfig"), self._home / ".npmrc"))
        )
        if "npm_config_registry" in env:
            settings["registry"] = env["npm_config_registry"]
        self.found.authorities.append(settings.get("cafile", ""))
        registries = {
            name: self._add(url, _npm_authorization(settings, url))
            for name, url in settings.items()
            if re.fullmatch(r"(?:@[\w.-]+:)?registry", name)
        }
        if registries:
            self.found.files[".npmrc"] = "".join(f"{name}={url}\n" for name, url in registries.items())
        if url := registries.get("registry"):
            self.found.files[".yarnrc.yml"] = f"npmRegistryServer: {json.dumps(url)}\n"
            self.found.variables["COREPACK_NPM_REGISTRY"] = url.rstrip("/")

    def go(self) -> None:
        settings = _assignments(_text(self._env.get("GOENV"), self._config / "go/env")) | dict(self._env)
        if listed := settings.get("GOPROXY"):
            proxies = re.sub(r"[^,|]+", lambda found: self._go_proxy(found[0].strip()), listed)
            lines = [f"{name}={settings[name]}\n" for name in _GO_VARIABLES if name in settings]
            self.found.files[".config/go/env"] = "".join([f"GOPROXY={proxies}\n", *lines])

    def _go_proxy(self, entry: str) -> str:
        return (
            entry
            if entry in ("direct", "off")
            else self._add(entry if "://" in entry else f"https://{entry}")
        )

    def cargo(self) -> None:
        folder = Path(self._env.get("CARGO_HOME") or self._home / ".cargo")
        settings = tomllib.loads(_text(folder / "config", folder / "config.toml"))
        self.found.authorities.append(settings.get("http", {}).get("cainfo", ""))
        sources = settings.get("source", {})
        if name := sources.get("crates-io", {}).get("replace-with"):
            address = sources[name]["registry"] if name in sources else settings["registries"][name]["index"]
            kind = "sparse+" if address.startswith("sparse+") else ""
            registry = json.dumps(kind + self._add(address.removeprefix(kind)))
            self.found.files[".cargo/config.toml"] = (
                f'[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = {registry}\n'
            )

    def maven(self) -> None:
        settings = ElementTree.fromstring(_text(self._home / ".m2/settings.xml") or "<settings/>")

        def value(element: ElementTree.Element, name: str) -> str:
            return self._expanded(element.findtext(f"{{*}}{name}", "").strip())

        logins = {
            value(server, "id"): basic(value(server, "username"), value(server, "password"))
            for server in settings.iterfind("{*}servers/{*}server")
            # One in braces is encrypted.
            if value(server, "password")[:1] not in ("", "{")
        }
        copy = ElementTree.Element("mirrors")
        for mirror in settings.iterfind("{*}mirrors/{*}mirror"):
            if value(mirror, "blocked") != "true":
                kept = {name: value(mirror, name) for name in ("id", "mirrorOf")}
                kept["url"] = self._add(value(mirror, "url"), logins.get(kept["id"]))
                entry = ElementTree.SubElement(copy, "mirror")
                for name, text in kept.items():
                    ElementTree.SubElement(entry, name).text = text
        if len(copy):
            self.found.files[".m2/settings.xml"] = (
                f"<settings>{ElementTree.tostring(copy, 'unicode')}</settings>"
            )

    def _add(self, address: str, authorization: str | None = None) -> str:
        """Notes a mirror, and returns its address without credentials."""
        url = urlsplit(address.strip())
        if url.scheme not in ("http", "https") or not url.hostname:
            raise ValueError
        if url.username or url.password:
            authorization = basic(unquote(url.username or ""), unquote(url.password or ""))
        port = url.port or (443 if url.scheme == "https" else 80)
        # An index's files lie beside it.
        folder = re.sub(r"/(?:\+?simple|index)$", "", url.path.rstrip("/")) + "/"
        login = authorization or self._from_netrc(url.hostname)
        self.found.places.append(Mirror(url.scheme, url.hostname, port, folder, login))
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}"

    def _from_netrc(self, host: str) -> str | None:
        with suppress(OSError, ValueError, netrc.NetrcParseError, KeyError):
            user, _, password = netrc.netrc(self._env.get("NETRC") or self._home / ".netrc").hosts[host]
            return basic(user, password or "")
        return None

    def _expanded(self, text: str) -> str:
        return re.sub(r"\$\{(?:env\.)?(\w+)\??\}", lambda found: self._env.get(found[1], ""), text)


def _npm_authorization(settings: Mapping[str, str], address: str) -> str | None:
    """From the longest `//host/path/` that the registry lies under."""
    place = f"//{address.partition('://')[2].rstrip('/')}/"
    while len(place) > 2:
        own = {
            name.removeprefix(f"{place}:"): value
            for name, value in settings.items()
            if name.startswith(place)
        }
        if token := own.get("_authToken"):
            return f"Bearer {token}"
        if login := own.get("_auth"):
            return f"Basic {login}"
        if "username" in own and "_password" in own:
            return basic(own["username"], base64.b64decode(own["_password"]).decode())
        place = place[: place.rindex("/", 0, -1) + 1]
    return None


def _text(*paths: str | Path | None) -> str:
    """Of the first that exists."""
    return next((Path(path).read_text() for path in paths if path and os.path.exists(path)), "")


def _assignments(text: str) -> dict[str, str]:
    pairs = re.findall(r"^[ \t]*([^\s#;=]+)[ \t]*=(.*)$", text, re.MULTILINE)
    return {name: value.strip().strip("\"'") for name, value in pairs}
