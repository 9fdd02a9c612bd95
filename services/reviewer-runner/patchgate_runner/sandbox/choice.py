"""Picks a sandbox that works on this machine, by trying it."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from patchgate_runner.sandbox.bubblewrap import Bubblewrap
from patchgate_runner.sandbox.launch import Plan, Sandbox
from patchgate_runner.sandbox.protocol import SandboxLost
from patchgate_runner.sandbox.settings import SandboxSettings
from patchgate_runner.sandbox.toolchains import Toolchains, installed_toolchains, named_toolchains
from patchgate_runner.sandbox.workspace import empty_workspace
from patchgate_runtime.errors import SetupError

__all__ = ["Sandbox", "choose_sandbox"]

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


async def choose_sandbox(settings: SandboxSettings) -> Sandbox:
    toolchains = named_toolchains(settings.toolchains)
    problems = []
    for name in ("bubblewrap", "docker") if settings.sandbox == "auto" else (settings.sandbox,):
        try:
            sandbox = await _make(name, settings, toolchains)
        except SandboxLost as error:
            cause = str(error).rstrip(".")
            restricted = _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1"
            problems.append(f"{name}: {cause}. {remedy(name, cause, apparmor_restricts=restricted)}")
        else:
            return sandbox
    raise SetupError(f"No sandbox works, and code is never run without one. {' '.join(problems)}")


def remedy(name: str, cause: str, *, apparmor_restricts: bool) -> str:
    if name == "docker":
        return "Install and start Docker, or correct DOCKER_HOST or PATCHGATE_SANDBOX_IMAGE."
    if "not installed" in cause or "Unknown option" in cause:
        return "On Linux, install bubblewrap 0.8 or later and util-linux (apt-get install bubblewrap)."
    if apparmor_restricts:
        return (
            "AppArmor restricts user namespaces here; allow bubblewrap's with: sudo apt-get install "
            "apparmor-profiles && sudo install -m 644 /usr/share/apparmor/extra-profiles/"
            "bwrap-userns-restrict /etc/apparmor.d/ && sudo systemctl reload apparmor."
        )
    return "It needs unprivileged user namespaces, which containers and some kernels refuse."


async def _make(name: str, settings: SandboxSettings, toolchains: Toolchains) -> Sandbox:
    if name == "docker":
        from patchgate_runner.sandbox.docker import Docker

        # The host's programs are not looked for: they may not run in an image, which has its own.
        return await _tried(await Docker.connect(settings, toolchains))
    if sys.platform != "linux":
        raise SandboxLost("it is not installed, and exists only for Linux")
    if settings.find_toolchains:
        with suppress(SandboxLost, SetupError):
            return await _tried(Bubblewrap(settings, toolchains + installed_toolchains()))
    return await _tried(Bubblewrap(settings, toolchains))


async def _tried(sandbox: Sandbox) -> Sandbox:
    """With a private folder mounted, as a review has."""
    with tempfile.TemporaryDirectory() as folder:
        async with empty_workspace(sandbox, Plan(mounts={"/trial": Path(folder)})) as workspace:
            outcome = await workspace.run("ls /trial", timeout_s=60)
            if outcome.exit_code:
                raise SandboxLost(f"a trial command failed: {' '.join(outcome.output.split())}")
            for tools in sandbox.toolchains.path:
                if (await workspace.run(["ls", str(tools)], timeout_s=60)).exit_code:
                    raise SetupError(
                        f"The sandbox's user cannot read {tools}, from PATCHGATE_TOOLCHAINS. "
                        f"Open it with: chmod -R a+rX {tools.parent}"
                    )
    return sandbox
