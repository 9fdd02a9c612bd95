import pytest

from patchgate.deploy.compose import secrets
from patchgate_contracts.base import SERVICES
from patchgate_policy.settings import Settings as PolicySettings
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import ServiceSettings, load


def installation(root):
    for name in (*SERVICES, "all", "nats", "postgres", "demo"):
        (root / name).mkdir(parents=True)
    secrets.prepare(root)
    return root


def contents(root):
    return {path.relative_to(root): path.read_text() for path in root.glob("*/*")}


def test_the_policy_service_links_to_the_first_of_several_gateways(monkeypatch):
    monkeypatch.setenv("PATCHGATE_PORT", "8090-8091")
    assert load(PolicySettings).port == 8090


def test_secrets_are_made_once_and_differ_between_installations(tmp_path):
    one, other = installation(tmp_path / "one"), installation(tmp_path / "other")
    first = contents(one)
    secrets.prepare(one)
    assert contents(one) == first
    values = [value for root in (one, other) for value in secrets.read_environment(root / "all").values()]
    assert len(set(values)) == len(values) > 20


def test_a_planned_move_keeps_the_admin_token_and_revokes_nothing(tmp_path):
    root = installation(tmp_path)
    with pytest.raises(SetupError, match="has no GITHUB_WEBHOOK_SECRET"):
        secrets.restore(root, "", keep_tokens=True)
    secrets.restore(root, "PATCHGATE_ADMIN_TOKEN='a $b'\r\nGITHUB_WEBHOOK_SECRET=hook", keep_tokens=True)
    policy = secrets.read_environment(root / "policy")
    assert policy[secrets.ADMIN_TOKEN] == "a $b" and secrets.RESTORED_AT not in policy


def test_a_public_address_that_a_secret_has_run_into_is_refused_without_quoting_it():
    with pytest.raises(SetupError, match="PATCHGATE_PUBLIC_URL is not valid") as refusal:
        load(ServiceSettings, public_url="https://patchgate.example.comPATCHGATE_ADMIN_TOKEN=hunter2")
    assert "hunter2" not in str(refusal.value)


def test_the_operator_is_shown_the_token_that_is_in_force(tmp_path):
    shown = secrets.for_the_operator(installation(tmp_path), {secrets.ADMIN_TOKEN: "chosen"})
    assert shown[secrets.ADMIN_TOKEN] == "chosen"
    assert secrets.read_environment(tmp_path / "gateway").items() & shown.items()


def test_only_the_publisher_is_given_the_authoring_apps_key(tmp_path):
    (tmp_path / "github-author-app.pem").write_text("the author's key")
    holders = [path for path, text in contents(installation(tmp_path)).items() if text == "the author's key"]
    given = secrets.read_environment(tmp_path / "publisher")["GITHUB_AUTHOR_APP_PRIVATE_KEY_FILE"]
    assert [path.parts for path in holders] == [("publisher", given.rpartition("/")[2])]
