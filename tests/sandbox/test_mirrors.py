"""Setup through the operator's mirror and company proxy, both of which are the test's own."""

import asyncio
import os
import shutil
import socket
import tomllib
from contextlib import aclosing, closing

import pytest

from patchgate_runner.execution.setup.guard import Mirror, authorization_for, company_proxy, refusal
from patchgate_runner.execution.setup.mirrors import basic, read_mirrors
from patchgate_runner.execution.setup.proxy import Proxy
from patchgate_runner.sandbox.choice import choose_sandbox
from patchgate_runner.sandbox.settings import SandboxSettings
from tests.reviewer.repository import Repository, outcome
from tests.sandbox.index import BACKEND, PASSWORD, USER, serving
from tests.sandbox.repository import output_of
from tests.sandbox.test_choice import plant

WHEEL = "rates-1.0-py3-none-any.whl"


@pytest.fixture
def index(tmp_path, monkeypatch):
    """The runner's only mirror. It also has an impostor of the workspace's member."""
    for name in list(os.environ):
        if (
            name.upper().startswith(("PIP_", "UV_", "NPM_", "GO", "CARGO_", "XDG_"))
            or "PROXY" in name.upper()
        ):
            monkeypatch.delenv(name)
    with serving([("rates", "1.0"), ("rates", "2.0"), ("member", "9.0"), ("pytest", "9.0")]) as index:
        plant(tmp_path / "home", {"authority.pem": index.authority})
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_CERT", str(tmp_path / "home/authority.pem"))
        monkeypatch.setenv("PIP_INDEX_URL", f"{index.with_login}/simple")
        yield index


SHOP = {
    "member/pyproject.toml": '[project]\nname = "member"\nversion = "1.0"\n'
    '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "member/backend.py": BACKEND,
    "member/member.py": 'VERSION = "ours"\n',
    "shop.py": "PRICE = 3\n",
    "tests/__init__.py": "",
    "tests/test_shop.py": """
import unittest

import member
import rates
import shop


class Shop(unittest.TestCase):
    def test_what_is_installed(self):
        self.assertEqual((rates.VERSION, member.VERSION, shop.PRICE), ("1.0", "ours", 3))
""",
    ".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n"
    "    steps:\n      - run: python -m unittest\n",
}
PROJECT = """[project]
name = "shop"
version = "1.0"
requires-python = ">=3.11"
dependencies = ["rates", "member"]
"""


def with_uv(index, url):
    workspace = (
        '[tool.uv.workspace]\nmembers = ["member"]\n[tool.uv.sources]\nmember = { workspace = true }\n'
    )
    lock = f"""version = 1
requires-python = ">=3.11"

[manifest]
members = ["member", "shop"]

[[package]]
name = "member"
version = "1.0"
source = {{ editable = "member" }}

[[package]]
name = "rates"
version = "1.0"
source = {{ registry = "{url}/simple" }}
wheels = [{{ url = "{url}/files/{WHEEL}", hash = "{index.hash_of(WHEEL)}" }}]

[[package]]
name = "shop"
version = "1.0"
source = {{ virtual = "." }}
dependencies = [{{ name = "member" }}, {{ name = "rates" }}]
"""
    return {"pyproject.toml": PROJECT + workspace, "uv.lock": lock}


def with_poetry(index):
    lock = f"""[[package]]
name = "rates"
version = "1.0"
files = [{{file = "{WHEEL}", hash = "{index.hash_of(WHEEL)}"}}]

[metadata]
lock-version = "2.1"
"""
    return {"pyproject.toml": f"{PROJECT}[tool.poetry]\npackage-mode = false\n", "poetry.lock": lock}


@pytest.mark.parametrize("lock", ["uv", "uv, from a host out of reach", "poetry"])
async def test_a_detected_project_gets_its_locked_versions_and_its_own_member(tmp_path, index, server, lock):
    url = index.url if lock == "uv" else f"http://127.0.0.1:{server.port}"
    repository = Repository(
        tmp_path, SHOP | (with_poetry(index) if lock == "poetry" else with_uv(index, url))
    )
    repository.commit({"shop.py": "PRICE = 1 + 2\n"})

    report = await repository.review()

    assert outcome(report) == "approved", "\n".join(repository.log)
    assert f"/python/files/{WHEEL}" in index.asked
    assert not [path for path in index.asked if "member" in path or "shop" in path]
    assert server.requests == []


async def test_setup_downloads_with_a_login_that_it_never_sees(sandbox, repository, index):
    fetch = f"import urllib.request as u; print(u.urlopen('{index.url}/simple/rates/').status)"
    setup = [f'python3 -c "{fetch}" >status', "{ env; grep -r . ~ /tmp/.auth*.pem; } >seen"]
    async with repository.workspace(sandbox, setup=setup) as workspace:
        assert await output_of(workspace, "cat status; find ~ -type f") == "200"
        seen = (await workspace.read("seen", limit=10**7)).decode()
    assert f"{index.url}/simple" in seen
    assert PASSWORD not in seen and basic(USER, PASSWORD).split()[1] not in seen and "PRIVATE KEY" not in seen


@pytest.mark.skipif(not shutil.which("javac", path="/usr/bin"), reason="no JDK is installed")
async def test_the_jvm_uses_the_proxy_and_trusts_the_same_authorities(repository, index):
    read = f'new java.net.URL("{index.url}/simple/rates/").openStream().transferTo(System.out);'
    repository.commit(
        {"Get.java": f"class Get {{ public static void main(String[] a) throws Exception {{ {read} }} }}"}
    )
    sandbox = await choose_sandbox(SandboxSettings(sandbox="bubblewrap"))
    async with repository.workspace(sandbox, setup=["java -Xmx64m Get.java >page"]) as workspace:
        assert WHEEL in await output_of(workspace, "cat page")


def test_each_tools_mirror_is_passed_on_without_its_credentials(tmp_path):
    plant(
        tmp_path,
        {
            "pip.conf": "[global]\nindex-url = https://py.test/simple\nextra-index-url = http://u:s3cret@more.test",
            ".netrc": "machine py.test login me password s3cret\ndefault login any password s3cret",
            ".npmrc": "registry=https://js.test/npm/\n//js.test/:_authToken=${TOKEN}\n//other.test/:_auth=s3cret",
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "corp"\n'
            '[registries.corp]\nindex = "sparse+https://rs.test:8443/index/"\ntoken = "s3cret"',
            ".m2/settings.xml": '<settings xmlns="urn:maven"><servers><server><id>corp</id>'
            "<username>me</username><password>${env.TOKEN}</password></server></servers><mirrors><mirror>"
            "<id>corp</id><mirrorOf>*</mirrorOf><url>https://jvm.test/all</url></mirror></mirrors></settings>",
        },
    )
    env = {"PIP_CONFIG_FILE": f"{tmp_path}/pip.conf", "UV_CONFIG_FILE": os.devnull, "TOKEN": "s3cret"}
    mirrors = read_mirrors(env | {"GOPROXY": "https://u:s3cret@go.test,direct"}, tmp_path)

    assert mirrors.places == [
        Mirror("https", "py.test", 443, "/", basic("me", "s3cret")),
        Mirror("http", "more.test", 80, "/", basic("u", "s3cret")),
        Mirror("https", "js.test", 443, "/npm/", "Bearer s3cret"),
        Mirror("https", "go.test", 443, "/", basic("u", "s3cret")),
        Mirror("https", "rs.test", 8443, "/"),
        Mirror("https", "jvm.test", 443, "/all/", basic("me", "s3cret")),
    ]
    assert "s3cret" not in repr(mirrors)
    assert mirrors.files[".npmrc"] == "registry=https://js.test/npm/\n"
    assert mirrors.files[".config/go/env"] == "GOPROXY=https://go.test,direct\n"
    sources = tomllib.loads(mirrors.files[".cargo/config.toml"])["source"]
    assert sources[sources["crates-io"]["replace-with"]] == {"registry": "sparse+https://rs.test:8443/index/"}
    assert "<mirrorOf>*</mirrorOf><url>https://jvm.test/all</url>" in mirrors.files[".m2/settings.xml"]


def test_broken_settings_are_named_and_not_quoted(tmp_path):
    plant(tmp_path, {".m2/settings.xml": "<s3cret", ".cargo/config.toml": "s3cret", "pip.conf": "s3cret"})
    mirrors = read_mirrors(
        {"PIP_CONFIG_FILE": f"{tmp_path}/pip.conf", "GOPROXY": "https://go.test"}, tmp_path
    )
    assert [note.split()[2] for note in mirrors.notes] == ["Python", "Cargo", "Maven"]
    assert list(mirrors.files) == [".config/go/env"] and "s3cret" not in repr(mirrors)


def test_credentials_go_only_with_downloads_from_the_mirrors_folder():
    mirrors, place = [Mirror("https", "m.test", 443, "/npm/", "login")], ("https", "m.test", 443)
    assert authorization_for(mirrors, "GET", place, "/npm/@corp%2fkit/-/kit-1.tgz") == "login"
    assert not authorization_for(mirrors, "PUT", place, "/npm/kit")
    assert not authorization_for(mirrors, "GET", ("http", "m.test", 443), "/npm/kit")
    for path in (
        "/admin",
        "/npm/../admin",
        "/npm/%2e%2e/admin",
        "/npm/%252e%252e/",
        "/npm/-/npm/v1/tokens",
        "/npm/./-/x",
    ):
        assert not authorization_for(mirrors, "GET", place, path), path


@pytest.mark.parametrize(
    ("asked", "passed_on"),
    [
        ("CONNECT files.test:443 HTTP/1.1", "CONNECT files.test:443 HTTP/1.1\r\nHost: files.test:443"),
        (
            "GET http://files.test/a HTTP/1.1",
            "GET http://files.test/a HTTP/1.1\r\nHost: files.test\r\nConnection: close",
        ),
    ],
)
async def test_the_company_proxy_is_used_with_its_login(server, monkeypatch, asked, passed_on):
    def unknown(*_, **__):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    env = dict.fromkeys(("HTTPS_PROXY", "http_proxy"), f"http://me:p%40ss@127.0.0.1:{server.port}")
    async with aclosing(Proxy((), env=env)) as proxy:
        reader, writer = await proxy.connect()
        with closing(writer):
            writer.write(f"{asked}\r\n\r\n".encode())
            answer = await asyncio.wait_for(reader.read(), 30)
    assert answer.startswith(b"HTTP/1.1 200") and answer.endswith(b"package")
    assert server.requests == [f"{passed_on}\r\nProxy-Authorization: {basic('me', 'p@ss')}\r\n\r\n".encode()]


def test_no_proxy_is_honoured_and_the_guard_still_applies():
    env = {"HTTPS_PROXY": "proxy.test:3128", "NO_PROXY": ".corp.test, 10.0.0.0/8,one.test:8443"}
    assert company_proxy(env, "https", "notcorp.test", 443, ["1.2.3.4"]) == "proxy.test:3128"
    for host, port, address in (
        ("a.corp.test", 443, "1.2.3.4"),
        ("x", 443, "10.1.1.1"),
        ("one.test", 8443, "1.2.3.4"),
    ):
        assert company_proxy(env, "https", host, port, [address]) is None
    assert refusal("files.test", 443, [], ()) is None
    for host, port in (("intranet", 443), ("files.test", 5432), ("a.internal", 80), ("a.localhost", 80)):
        assert refusal(host, port, [], ())
