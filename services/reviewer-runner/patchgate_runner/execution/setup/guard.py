"""Decides where setup may connect."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

# These IPv6 ranges end in an IPv4 address, which is where the packets go.
_WRAPPED = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls some of these global: protocol assignments, Azure's host services, 6to4 and Teredo tunnels.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "168.63.129.16/32", "2002::/16", "2001::/23")))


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
    if is_listed(host, port, listed) or all(map(is_public, addresses)):
        return None
    entry = host if port in (80, 443) else f"{host}:{port}"
    return f"{entry} is not a public address. To let setup reach it, add it to PATCHGATE_SETUP_HOSTS."
