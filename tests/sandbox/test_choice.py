"""Settings as operators type them, and what they hear when a sandbox or a toolchain will not do."""

from pathlib import Path

import pytest

from patchgate_runner.sandbox.caps import complained_of
from patchgate_runner.sandbox.choice import choose_sandbox, remedy
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.sandbox.toolchains import named_toolchains
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import ServiceSettings, load


def test_settings_are_read_as_people_type_them(monkeypatch):
    monkeypatch.setenv("PATCHGATE_SANDBOX", " Docker ")
    monkeypatch.setenv("PATCHGATE_SANDBOX_DISK", "2gib")
    monkeypatch.setenv("PATCHGATE_TOOLCHAINS", "~/.cargo:/opt/go/, /opt/conda")
    monkeypatch.setenv("PATCHGATE_SETUP_HOSTS", "https://Mirror.test/simple/, other.test:8081")
    settings = load(SandboxSettings)
    assert (settings.sandbox, settings.sandbox_disk) == ("docker", 2**31)
    assert settings.toolchains == (Path.home() / ".cargo", Path("/opt/go"), Path("/opt/conda"))
    assert settings.setup_hosts == ("mirror.test", "other.test:8081")


@pytest.mark.parametrize(("name", "value"), [("SANDBOX", "none"), ("SANDBOX_MEMORY", "4096")])
def test_a_wrong_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(f"PATCHGATE_{name}", value)
    with pytest.raises(SetupError, match=f"PATCHGATE_{name} is not valid"):
        load(SandboxSettings)


async def test_bubblewrap_is_preferred():
    assert (await choose_sandbox(SandboxSettings())).name == "bubblewrap"


async def test_with_neither_sandbox_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with pytest.raises(SetupError, match=r"^No sandbox.*install bubblewrap.*Install and start Docker.*$"):
        await choose_sandbox(SandboxSettings())


async def test_a_bubblewrap_that_cannot_start_is_quoted(monkeypatch, tmp_path):
    complaint = "bwrap: setting up uid map: Permission denied"
    for program in ("bwrap", "setpriv"):
        (tmp_path / program).write_text(f"#!/bin/sh\necho {complaint} >&2; exit 1")
        (tmp_path / program).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=f"{complaint}.*user namespaces"):
        await choose_sandbox(SandboxSettings(sandbox="bubblewrap"))
    assert "bwrap-userns-restrict" in remedy("bubblewrap", complaint, apparmor_restricts=True)


def plant(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_cargo_brings_rustup_along_but_not_its_tokens(tmp_path, monkeypatch):
    monkeypatch.delenv("RUSTUP_HOME", raising=False)
    plant(tmp_path / ".cargo", {"bin/rustup": "", "credentials.toml": ""})
    plant(
        tmp_path / ".rustup", {"settings.toml": 'default_toolchain = "1.80"', "toolchains/1.80-x/bin/c": ""}
    )
    found = named_toolchains([tmp_path / ".cargo/bin"])
    assert found.folders == [tmp_path / ".cargo/bin", tmp_path / ".rustup"]
    assert found.environment == {"RUSTUP_HOME": str(tmp_path / ".rustup")}
    assert named_toolchains([tmp_path / ".rustup"]).path == [tmp_path / ".rustup/toolchains/1.80-x/bin"]


def test_pyenv_gives_its_global_version(tmp_path):
    plant(tmp_path, {"version": "3.12.1\n", "shims/python": "", "versions/3.12.1/bin/python": ""})
    assert named_toolchains([tmp_path]).path == [tmp_path / "versions/3.12.1/bin"]


def test_a_folder_that_is_no_toolchain_is_refused(tmp_path):
    for folder, cause in (
        (tmp_path / "no", "cannot be read"),
        (tmp_path, "no bin"),
        (Path.home(), "private"),
    ):
        with pytest.raises(SetupError, match=f"PATCHGATE_TOOLCHAINS.*{cause}"):
            named_toolchains([folder])


def test_a_failing_test_that_mentions_a_cap_is_not_taken_for_one():
    assert complained_of("FAILED test_big - MemoryError\n1 failed, 3 passed in 0.1s\n") is None
    assert complained_of("memory allocation of 8000000000 bytes failed\n") == "memory"


def test_a_toolchain_may_not_hold_the_data_folder_however_that_is_written(tmp_path, monkeypatch):
    (tmp_path / "tools/bin").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATCHGATE_DATA_DIR", " ~/tools/state")

    assert load(ServiceSettings).data_dir == tmp_path / "tools/state"
    with pytest.raises(SetupError, match="would show private files"):
        named_toolchains([tmp_path / "tools"])
