"""What setup's commands are told about the network: the proxy, the mirrors and whom to trust."""

import ssl
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from patchgate_runner.core.change import HOME
from patchgate_runner.execution.setup import trust
from patchgate_runner.execution.setup.mirrors import KEPT, read_mirrors
from patchgate_runner.execution.setup.proxy import Proxy

PROXY_PORT = 3128
_AUTHORITIES = "/tmp/.authorities.pem"
_JAVA_AUTHORITIES = "/tmp/.authorities.jks"
_PROXY_VARIABLES = (
    *("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
)
_AUTHORITY_VARIABLES = (
    *("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO"),
)
_JAVA_PROPERTIES = {
    **dict.fromkeys(("http.proxyHost", "https.proxyHost"), "127.0.0.1"),
    **dict.fromkeys(("http.proxyPort", "https.proxyPort"), PROXY_PORT),
    "http.nonProxyHosts": "",
    # Without this, Maven 3.9 ignores the ones above.
    "aether.connector.http.useSystemProperties": "true",
    "javax.net.ssl.trustStore": _JAVA_AUTHORITIES,
    "javax.net.ssl.trustStorePassword": trust.JAVA_PASSWORD,
}
_VARIABLES = {
    **dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{PROXY_PORT}"),
    **dict.fromkeys(_AUTHORITY_VARIABLES, _AUTHORITIES),
    "JAVA_TOOL_OPTIONS": " ".join(f"-D{name}={value}" for name, value in _JAVA_PROPERTIES.items()),
    # For Corepack, and whatever else uses Node's own `fetch`.
    "NODE_USE_ENV_PROXY": "1",
}


@dataclass(frozen=True)
class Network:
    proxy: Proxy
    variables: Mapping[str, str]
    files: Mapping[str, bytes]
    notes: Collection[str]

    @property
    def only_for_setup(self) -> list[str]:
        return [path for path in self.files if not path.endswith(KEPT)]


def network_for_setup(listed: Collection[str], env: Mapping[str, str], home: Path) -> Network:
    """`env` and `home` are the runner's. No credential of theirs is in the variables or the files."""
    mirrors = read_mirrors(env, home)
    named = [*(env.get(name) for name in _AUTHORITY_VARIABLES), *mirrors.authorities]
    trusted = trust.authorities(filter(None, named))
    own, as_mirror = [], None
    if hosts := {each.host for each in mirrors.places if each.authorization and each.scheme == "https"}:
        authority, as_mirror = trust.impersonate(hosts)
        own.append(authority)

    def as_client() -> ssl.SSLContext:
        return ssl.create_default_context(cadata="\n".join(trusted))

    files = {f"{HOME}/{path}": text.encode() for path, text in mirrors.files.items()}
    files[_AUTHORITIES] = "\n".join([*trusted, *own, ""]).encode()
    files[_JAVA_AUTHORITIES] = trust.java_store([*trusted, *own])
    proxy = Proxy(listed, mirrors=mirrors.places, env=env, as_client=as_client, as_mirror=as_mirror)
    return Network(proxy, _VARIABLES | mirrors.variables, files, mirrors.notes)
