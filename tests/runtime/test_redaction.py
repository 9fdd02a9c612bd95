import pytest

from patchgate_runtime.redaction import redact, remember_secret


@pytest.mark.parametrize(
    "secret",
    [
        "ghp_" + "a1" * 18,
        "ghs_1234_" + "eyJhbGciOi.eyJpYXQi-Oj_E3.c2lnbmF0dXJl",
        "github_pat_" + "A0_" * 20,
        "sk-ant-" + "x-y_" * 10,
        "pga_" + "z" * 32,
        "-----BEGIN RSA PRIVATE KEY-----\nMIIEow+/\nAB==\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_secret_of_a_known_shape_is_removed_whole(secret):
    assert redact(f"before: {secret}, after") == "before: [redacted], after"


def test_a_password_in_an_address_is_removed():
    assert redact("nats://runner:hunter2@bus:4222") == "nats://runner:[redacted]@bus:4222"


def test_our_own_secret_is_removed_whatever_its_shape():
    remember_secret("correct horse battery staple")

    assert redact("it is correct horse battery staple.") == "it is [redacted]."


def test_ordinary_code_is_left_alone():
    code = "task-list-with-a-very-long-name-indeed = ghost_town('http://example.com:80/a@b')"

    assert redact(code) == code
