"""Real connections go only to the test's own server. Every other range is judged by the pure guard."""

import socket
from contextlib import aclosing, closing

import pytest

from patchgate_runner.execution.setup.guard import is_listed, is_public, refusal
from patchgate_runner.execution.setup.proxy import Proxy


async def ask(request, listed=()):
    async with aclosing(Proxy(listed)) as proxy:
        reader, writer = await proxy.connect()
        with closing(writer):
            writer.write(request.encode())
            return (await reader.read()).decode()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "LOCALHOST", "127.1", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("request_line", ["CONNECT {} HTTP/1.1", "GET http://{}/ HTTP/1.1"])
async def test_loopback_is_refused_however_it_is_spelt(server, host, request_line):
    answer = await ask(request_line.format(f"{host}:{server.port}") + "\r\n\r\n")
    assert answer.startswith("HTTP/1.1 403") and "PATCHGATE_SETUP_HOSTS" in answer
    assert server.requests == []


async def test_a_listed_host_is_reached_by_a_tunnel_and_by_plain_http(server):
    place = f"127.0.0.1:{server.port}"
    tunnelled = await ask(f"CONNECT {place} HTTP/1.1\r\n\r\nanything\r\n\r\n", [place])
    headers = "Host: elsewhere\r\nProxy-Connection: keep-alive\r\nAccept: */*"
    plain = await ask(f"GET http://{place}/a?b HTTP/1.1\r\n{headers}\r\n\r\n", [place])
    assert tunnelled.startswith("HTTP/1.1 200 Connection") and tunnelled.endswith("package")
    assert plain.endswith("package")
    assert server.requests == [
        b"anything\r\n\r\n",
        f"GET /a?b HTTP/1.1\r\nHost: {place}\r\nConnection: close\r\nAccept: */*\r\n\r\n".encode(),
    ]


async def test_a_name_is_resolved_once(server, monkeypatch):
    asked, resolve = [], socket.getaddrinfo

    def note(host, *rest, **options):
        asked.append(host)
        return resolve("127.0.0.1", *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", note)
    place = f"mirror.test:{server.port}"
    assert (await ask(f"GET http://{place}/ HTTP/1.1\r\n\r\n", [place])).endswith("package")
    assert asked == ["mirror.test"]


@pytest.mark.parametrize("line", ["", "GET / HTTP/1.1", "GET file:///x HTTP/1.1", "CONNECT :x HTTP/1.1"])
async def test_other_requests_are_refused(line):
    assert (await ask(f"{line}\r\n\r\n")).startswith("HTTP/1.1 400")


def test_only_public_addresses_pass():
    private = """0.0.0.0 10.1.2.3 100.64.0.1 127.9.9.9 168.63.129.16 169.254.169.254 172.16.0.1 192.0.0.192
        192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1
        64:ff9b:1::1 2001::1 2002:a00:1:: fc00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff0e::1"""
    public = "1.2.3.4 172.32.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304"
    assert list(filter(is_public, private.split() + public.split())) == public.split()


def test_one_private_address_among_public_ones_refuses_the_name():
    assert refusal("mirror.test", 443, ["1.2.3.4", "2600::1"], []) is None
    assert refusal("mirror.test", 443, ["1.2.3.4", "10.0.0.1"], [])


def test_listing_a_host_opens_its_web_ports_only():
    listed = ["mirror.test", "*.corp.test", "other.test:8081"]
    assert is_listed("Mirror.Test.", 443, listed) and is_listed("a.corp.test", 80, listed)
    assert is_listed("other.test", 8081, listed)
    assert not is_listed("mirror.test", 5432, listed) and not is_listed("other.test", 443, listed)
    assert not is_listed("mirror.test.example", 443, listed)
    assert not is_listed("mirror.test", 5432, ["*"])
