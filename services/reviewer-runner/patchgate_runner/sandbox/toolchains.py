"""Works out what to mount, and what goes on PATH, for the toolchains that the operator names or has."""

import os
import re
import shutil
import stat
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from patchgate_runner.core.change import CHECKOUT, HOME
from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import data_folder

# Package managers' settings inside a toolchain's own folder.
_MAY_HOLD_TOKENS = (
    *("pip.conf", "uv.toml", ".npmrc", "etc/npmrc", "lib/node_modules/npm/npmrc", "etc/gemrc"),
    *(".condarc", "condarc", "condarc.d/*", ".mambarc", "credentials", "credentials.toml"),
)
_MISE_LANGUAGES = ("python", "node", "go", "ruby", "java", "bun", "deno")


@dataclass
class Toolchains:
    # Each appears at its own path, since toolchains remember where they were installed.
    folders: list[Path] = field(default_factory=list)
    # Before the system's programs, and after them.
    path: list[Path] = field(default_factory=list)
    later_path: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)
    # Files in the folders that appear empty.
    masked: list[Path] = field(default_factory=list)

    def __add__(self, other: "Toolchains") -> "Toolchains":
        """The first of the two wins."""
        return Toolchains(
            list(dict.fromkeys(self.folders + other.folders)),
            list(dict.fromkeys(self.path + other.path)),
            list(dict.fromkeys(self.later_path + other.later_path)),
            other.environment | self.environment,
            list(dict.fromkeys(self.masked + other.masked)),
        )


def named_toolchains(named: Iterable[Path]) -> Toolchains:
    toolchains = Toolchains()
    for folder in named:
        try:
            toolchains += _toolchain(folder)
        except (OSError, tomllib.TOMLDecodeError) as error:
            cause = getattr(error, "strerror", error)
            raise _wrong(folder, f"cannot be read ({cause})", "Correct or remove it") from None
    return toolchains


def installed_toolchains() -> Toolchains:
    """Those in the usual places. One that cannot be used is passed over."""
    toolchains, preferred = Toolchains(), list(map(Path, os.get_exec_path()))
    for folder in _usual_places():
        with suppress(OSError, ValueError, SetupError):
            one = _toolchain(folder)
            if (folder / "conda-meta").exists() or not all(map(_is_usable, one.folders + one.path)):
                continue
            # uv picks a Python by its version, so none has to displace the system's.
            if (folder / "bin/python").exists() or not set(one.path) & set(preferred):
                one.path, one.later_path = [], one.path
            toolchains += one
    return toolchains + _uv()


def _usual_places() -> Iterator[Path]:
    def place(variable: str, default: Path) -> Path:
        return Path(os.environ.get(variable) or default).absolute()

    home = Path.home()
    data = place("XDG_DATA_HOME", home / ".local/share")
    pyenv = place("PYENV_ROOT", home / ".pyenv")
    with suppress(OSError, ValueError):
        yield from filter(_is_a_release, _pyenv_global(pyenv))
    yield from _releases(pyenv / "versions")
    yield from _releases(place("UV_PYTHON_INSTALL_DIR", data / "uv/python"))
    yield from _releases(place("NVM_DIR", home / ".nvm") / "versions/node")
    for language in _MISE_LANGUAGES:
        yield from _releases(place("MISE_DATA_DIR", data / "mise") / "installs" / language)
    if os.path.exists((cargo := place("CARGO_HOME", home / ".cargo")) / "bin/rustup"):
        yield cargo
    else:
        yield place("RUSTUP_HOME", home / ".rustup")
    go = Path(os.path.realpath(shutil.which("go") or "/usr/local/go/bin/go")).parent.parent
    for root in (place("GOROOT", go), *_releases(home / "sdk")):
        if os.path.isdir(root / "pkg/tool") and not root.is_relative_to("/usr/lib"):
            yield root


def _releases(folder: Path) -> list[Path]:
    """Newest first."""
    with suppress(OSError):
        releases = filter(_is_a_release, folder.iterdir())
        return sorted(releases, key=lambda each: [*map(int, re.findall(r"\d+", each.name))], reverse=True)
    return []


def _is_a_release(folder: Path) -> bool:
    """Not another name for one, nor some project's virtual environment."""
    return not (os.path.islink(folder) or os.path.exists(folder / "pyvenv.cfg"))


def _is_usable(path: Path) -> bool:
    """Under root the sandbox is another user, for whom a closed folder would be copied at every start."""
    mode, needed = path.stat().st_mode, stat.S_IROTH | stat.S_IXOTH
    is_open = mode & needed == needed if os.geteuid() == 0 else os.access(path, os.R_OK | os.X_OK)
    return is_open and not any(map(path.is_relative_to, (CHECKOUT, HOME)))


def _uv() -> Toolchains:
    """The programs alone, since their folder holds whatever else the operator has installed."""
    found = Toolchains()
    search = os.pathsep.join([*os.get_exec_path(), str(Path.home() / ".local/bin")])
    for program in filter(None, (shutil.which(name, path=search) for name in ("uv", "uvx"))):
        with suppress(OSError), (path := Path(program).resolve()).open("rb") as file:
            # A version manager's shim is a script, or a link to the manager.
            if file.read(4) == b"\x7fELF" and path.name == Path(program).name and _is_usable(path):
                found += Toolchains([path], later_path=[path.parent])
    return found


def _toolchain(folder: Path) -> Toolchains:
    if folder.name in ("bin", "shims"):
        folder = folder.parent
    entries = set(os.listdir(folder))
    private = (Path.home(), data_folder())
    if any(path.resolve().is_relative_to(folder.resolve()) for path in private):
        raise _wrong(folder, "would show private files to reviewed code", "Name the toolchain's own folder")
    if (folder / "bin/rustup").exists():
        beside = folder.with_name(folder.name.replace("cargo", "rustup"))
        # Only `bin`: cargo keeps its registry tokens beside it. Under /usr they would show all the same.
        tokens = _settings_in(folder) if folder.is_relative_to("/usr") else []
        proxies = Toolchains([folder / "bin"], [folder / "bin"], masked=tokens)
        return proxies + _rustup(Path(os.environ.get("RUSTUP_HOME") or beside))
    if {"toolchains", "settings.toml"} <= entries:
        return _rustup(folder)
    if {"versions", "shims"} <= entries:
        if not (chosen := _pyenv_global(folder)):
            raise _wrong(folder, "has no global version", f"Name a folder in {folder / 'versions'}")
        every = _releases(folder / "versions")
        return Toolchains(
            [folder / "versions"],
            [version / "bin" for version in chosen],
            [version / "bin" for version in every],
            masked=[file for version in chosen + every for file in _settings_in(version)],
        )
    if "bin" in entries:
        return Toolchains([folder], [folder / "bin"], masked=_settings_in(folder))
    raise _wrong(folder, "has no bin folder", "Name the folder that holds the toolchain's bin")


def _pyenv_global(root: Path) -> list[Path]:
    names = (root / "version").read_text().split() if (root / "version").exists() else []
    return [root / "versions" / name for name in names if name != "system"]


def _rustup(home: Path) -> Toolchains:
    default = tomllib.loads((home / "settings.toml").read_text()).get("default_toolchain", "")
    path = sorted(home.glob(f"toolchains/{default}*/bin"))[:1]
    return Toolchains([home], path, environment={"RUSTUP_HOME": str(home)})


def _settings_in(folder: Path) -> list[Path]:
    """A link is followed, to mask the file itself. What lies outside the folder is not mounted anyway."""
    real = folder.resolve()
    files = [file.resolve() for pattern in _MAY_HOLD_TOKENS for file in folder.glob(pattern)]
    return [folder / file.relative_to(real) for file in files if file.is_file() and file.is_relative_to(real)]


def _wrong(folder: Path, cause: str, remedy: str) -> SetupError:
    return SetupError(f"PATCHGATE_TOOLCHAINS names {folder}, which {cause}. {remedy}.")
