"""Decides where setup may connect, by what route, and with which credentials."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote

# These IPv6 ranges end in an IPv4 address, which is where the packets go.
_WRAPPED = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls some of these global: protocol assignments, Azure's host services, 6to4 and Teredo tunnels.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "168.63.129.16/32", "2002::/16", "2001::/23")))


@dataclass(frozen=True)
class Mirror:
    scheme: str
    host: str
    port: int
    # The paths that its credentials are for.
    folder: str
    authorization: str | None = field(default=None, repr=False)


def is_public(text: str) -> bool:
    address = ip_address(text)
    if any(address in network for network in _WRAPPED):
        address = IPv4Address(int(address) & 0xFFFFFFFF)
    if isinstance(address, IPv6Address) and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in net for net in _SPECIAL)


def is_listed(host: str, port: int, listed: Collection[str]) -> bool:
    """An entry without a port stands for the web's two."""
    name = host.lower().rstrip(".")
    patterns = [entry.removesuffix(f":{port}") for entry in listed if entry.endswith(f":{port}")]
    return any(fnmatchcase(name, entry) for entry in [*patterns, *(listed if port in (80, 443) else ())])


def refusal(host: str, port: int, addresses: Collection[str], listed: Collection[str]) -> str | None:
    """With no addresses, the name is one that only the company's proxy can resolve."""
    looks_public = port in (80, 443) and re.fullmatch(
        r"(?:[a-z0-9_-]+\.)+(?!local|internal)[a-z][a-z0-9-]+", host
    )
    if is_listed(host, port, listed) or (all(map(is_public, addresses)) if addresses else looks_public):
        return None
    entry = host if port in (80, 443) else f"{host}:{port}"
    return f"{entry} is not a public address. To let setup reach it, add it to PATCHGATE_SETUP_HOSTS."


def company_proxy(
    env: Mapping[str, str], scheme: str, host: str, port: int, addresses: Collection[str]
) -> str | None:
    """The proxy that the runner's variables give for this host."""

    def variable(name: str) -> str:
        return env.get(name) or env.get(name.upper(), "")

    if any(ip_address(address).is_loopback for address in addresses):
        return None
    for entry in variable("no_proxy").lower().replace(",", " ").split():
        name = entry.removesuffix(f":{port}").lstrip("*.")
        if entry == "*" or f".{host}".endswith(f".{name}"):
            return None
        with suppress(ValueError):
            if any(ip_address(address) in ip_network(name, strict=False) for address in addresses):
                return None
    return variable(f"{scheme}_proxy") or variable("all_proxy") or None


def authorization_for(
    mirrors: Collection[Mirror], method: str, place: tuple[str, str, int], target: str
) -> str | None:
    """Only a download from a mirror's own folder gets its credentials: they may allow much more."""
    path = target.partition("?")[0]
    if method not in ("GET", "HEAD") or re.search(r"/\.|[\\%;]", unquote(path)):
        return None
    for mirror in sorted(mirrors, key=lambda each: -len(each.folder)):
        # Under `-/`, an npm registry has its accounts and tokens.
        inside = path.startswith(mirror.folder) and not unquote(path[len(mirror.folder) :]).startswith(
            ("-/", "/")
        )
        if inside and mirror.authorization and (mirror.scheme, mirror.host, mirror.port) == place:
            return mirror.authorization
    return None
