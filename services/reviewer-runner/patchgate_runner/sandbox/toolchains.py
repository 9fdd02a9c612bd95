"""Works out what to mount, and what goes on PATH, for the toolchains that the operator names."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from patchgate_runtime.errors import SetupError
from patchgate_runtime.settings import data_folder


@dataclass
class Toolchains:
    # Each appears at its own path, since toolchains remember where they were installed.
    folders: list[Path] = field(default_factory=list)
    path: list[Path] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


def find_toolchains(named: Iterable[Path]) -> Toolchains:
    found = Toolchains()
    for folder in named:
        try:
            _add(found, folder)
        except OSError as error:
            raise _wrong(folder, f"cannot be read ({error.strerror})", "Correct or remove it") from None
    found.folders = list(dict.fromkeys(found.folders))
    return found


def _add(found: Toolchains, folder: Path) -> None:
    if folder.name in ("bin", "shims"):
        folder = folder.parent
    entries = set(os.listdir(folder))
    private = (Path.home(), data_folder())
    if any(path.resolve().is_relative_to(folder.resolve()) for path in private):
        raise _wrong(folder, "would show private files to reviewed code", "Name the toolchain's own folder")
    if (folder / "bin/rustup").exists():
        # Only `bin`: cargo keeps its registry tokens beside it.
        found.folders.append(folder / "bin")
        found.path.append(folder / "bin")
        beside = folder.with_name(folder.name.replace("cargo", "rustup"))
        _add_rustup(found, Path(os.environ.get("RUSTUP_HOME") or beside))
    elif {"toolchains", "settings.toml"} <= entries:
        _add_rustup(found, folder)
    elif {"versions", "shims"} <= entries:
        chosen = (folder / "version").read_text().split() if "version" in entries else []
        installed = [folder / "versions" / name for name in chosen if name != "system"]
        if not installed:
            raise _wrong(folder, "has no global version", f"Name a folder in {folder / 'versions'}")
        found.folders.append(folder / "versions")
        found.path += [version / "bin" for version in installed]
    elif "bin" in entries:
        found.folders.append(folder)
        found.path.append(folder / "bin")
    else:
        raise _wrong(folder, "has no bin folder", "Name the folder that holds the toolchain's bin")


def _add_rustup(found: Toolchains, home: Path) -> None:
    default = tomllib.loads((home / "settings.toml").read_text()).get("default_toolchain", "")
    found.folders.append(home)
    found.path += sorted(home.glob(f"toolchains/{default}*/bin"))[:1]
    found.environment["RUSTUP_HOME"] = str(home)


def _wrong(folder: Path, cause: str, remedy: str) -> SetupError:
    return SetupError(f"PATCHGATE_TOOLCHAINS names {folder}, which {cause}. {remedy}.")
