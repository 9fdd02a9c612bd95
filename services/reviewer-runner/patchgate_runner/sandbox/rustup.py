"""Makes a repository's `rust-toolchain.toml` work, although rustup's own home is read-only."""

from collections.abc import Iterable

from patchgate_runner.core.change import HOME
from patchgate_runner.sandbox.workspace import SupervisedWorkspace

_HOME = f"{HOME}/.rustup"
_FILES = "find . -maxdepth 4 -name rust-toolchain -o -name rust-toolchain.toml"
# A release is linked under each name that can mean it: 1.80.1, 1.80 and, failing the real one, stable.
_LINK = f"""
command -v rustup && mkdir -p {_HOME}/toolchains && cd {_HOME}/toolchains || exit 1
cat "$RUSTUP_HOME/settings.toml" >../settings.toml
ln -s "$RUSTUP_HOME"/toolchains/* .
for name in $(ls -rv); do
    set -- $("./$name/bin/rustc" -vV | sed -n 's/^host: //p; s/^release: //p')
    case $2 in ''|*-*) continue ;; esac
    for alias in "$2" "${{2%.*}}" stable; do
        [ -e "$alias-$1" ] || ln -s "$RUSTUP_HOME/toolchains/$name" "$alias-$1"
    done
done
true
"""
_FETCH = f"""{_FILES} | while read -r file; do
    (cd "${{file%/*}}" && ! rustc -V && rustup toolchain install --profile minimal --no-self-update)
done"""


async def link_toolchains(workspace: SupervisedWorkspace, paths: Iterable[str]) -> dict[str, str]:
    """Gives rustup a home of links, if a file of the checkout names a toolchain. Returns the variables."""
    if not any(path.endswith(("rust-toolchain", "rust-toolchain.toml")) for path in paths):
        return {}
    outcome = await workspace.run(_LINK, timeout_s=60)
    return {} if outcome.exit_code else {"RUSTUP_HOME": _HOME}


async def fetch_toolchains(workspace: SupervisedWorkspace, env: dict[str, str], timeout_s: float) -> None:
    """Installs those that are missing. If that fails, cargo goes on to say which version it lacks."""
    if workspace.env.get("RUSTUP_HOME") == _HOME:
        await workspace.run(_FETCH, env=env, timeout_s=timeout_s)
