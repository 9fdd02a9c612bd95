from patchgate.compose import secrets
from patchgate_contracts.base import SERVICES


def installation(root):
    for name in (*SERVICES, "all", "nats", "postgres", "demo"):
        (root / name).mkdir(parents=True)
    secrets.prepare(root)
    return root


def contents(root):
    return {path.relative_to(root): path.read_text() for path in root.glob("*/*")}


def test_secrets_are_made_once_and_differ_between_installations(tmp_path):
    one, other = installation(tmp_path / "one"), installation(tmp_path / "other")
    first = contents(one)
    secrets.prepare(one)
    assert contents(one) == first
    values = [value for root in (one, other) for value in secrets.read_environment(root / "all").values()]
    assert len(set(values)) == len(values) > 20


def test_the_operator_is_shown_the_token_that_is_in_force(tmp_path):
    shown = secrets.for_the_operator(installation(tmp_path), {secrets.ADMIN_TOKEN: "chosen"})
    assert shown[secrets.ADMIN_TOKEN] == "chosen"
    assert secrets.read_environment(tmp_path / "gateway").items() & shown.items()
