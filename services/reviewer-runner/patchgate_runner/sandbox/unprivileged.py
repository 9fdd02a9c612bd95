"""Starts bubblewrap as `nobody` when we are root, under whom it would ignore the process limit and open
root's files. `nobody` cannot get to a folder under /root, so an outer mount namespace puts it within reach.

That namespace also holds what is written over layers, since bubblewrap's own room for it has no cap.
"""

import os
import shlex
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path

from patchgate_runner.sandbox.protocol import SandboxLost

_NOBODY = 65534
_STAGE = "/stage"


class Unprivileged:
    def __init__(self, system: Sequence[Path]) -> None:
        """`system` is what a sandbox is shown of the host."""
        self._bwrap = _program("bwrap")
        self._drop: list[str] = []
        programs = [self._bwrap]
        if os.geteuid() == 0:
            programs.append(setpriv := _program("setpriv"))
            self._drop = [setpriv, f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
        self._host = list(_tops_of([*system, *map(Path, (*programs, "/dev", "/proc"))]))

    def command(
        self,
        sources: Sequence[Path],
        network: str | None = None,
        *,
        writable: Sequence[Path] = (),
        scratch: Mapping[str, int] | None = None,
    ) -> tuple[list[str], list[str]]:
        """The command line up to bubblewrap's options, and where it finds each of the sources.

        `network` is a process whose network it starts in. `writable` are new folders directly in sources.
        Each name in `scratch` gets a file system of that size, which holds its `scratch_folders`.
        """
        join = [_program("nsenter"), "--preserve-credentials", "-U", "-n", "-t", network] if network else []
        # As root, the outer namespace comes first. Anyone else can make one only inside that of the network.
        before, start = ([], [*self._drop, *join, self._bwrap]) if self._drop else (join, [self._bwrap])
        for folder in writable if self._drop else ():
            os.chown(folder, _NOBODY, _NOBODY)
        closed = [source for source in sources if self._drop and not _readable_by_all(source)]
        if not (scratch or closed or (self._drop and not all(map(_within_reach, sources)))):
            return [*before, *start], list(map(str, sources))
        outer = [self._bwrap, "--die-with-parent", *self._host, "--dir", "/tmp", "--dir", _STAGE]
        staged, steps = [f"{_STAGE}/{index}" for index in range(len(sources))], []
        for source, place in zip(sources, staged, strict=True):
            if source in closed:
                outer += ["--ro-bind", str(source), f"{place}.closed"]
                steps.append(f"cp -R {place}.closed {place} && chmod -R a+rX {place}")
            else:
                is_writable = any(folder.parent == source for folder in writable)
                outer += ["--bind" if is_writable else "--ro-bind", str(source), place]
        for name, size in (scratch or {}).items():
            outer += ["--size", str(size), "--tmpfs", f"{_STAGE}/{name}"]
            outer += [word for folder in scratch_folders(name) for word in ("--dir", folder)]
        if scratch and self._drop:
            steps.append(f"chown -R {_NOBODY}:{_NOBODY} {' '.join(f'{_STAGE}/{name}' for name in scratch)}")
        if steps:
            start = ["/bin/sh", "-c", " && ".join([*steps, f'exec {shlex.join(start)} "$@"']), "stage"]
        return [*before, *outer, *start], staged


def scratch_folders(name: str) -> tuple[str, str]:
    """An overlay's two: for what is written, and for the kernel's own work."""
    return f"{_STAGE}/{name}/written", f"{_STAGE}/{name}/work"


def _program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise SandboxLost(f"{name} is not installed")


def _tops_of(paths: Iterable[Path]) -> Iterator[str]:
    """Not all of /: binding a folder fails if a mount under it goes away meanwhile, as Docker's do."""
    for top in sorted({Path(*each.parts[:2]) for path in paths for each in (path, path.resolve())}):
        if top.is_symlink():
            yield from ("--symlink", os.readlink(top), str(top))
        else:
            yield from ("--dev-bind-try", str(top), str(top))


def _within_reach(source: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in source.parents)


def _readable_by_all(source: Path) -> bool:
    """Judged by the top, and by git's packs, which is where a strict umask shows."""
    names = [*glob("pack/*", root_dir=source), *glob("[0-9a-f][0-9a-f]", root_dir=source)]
    paths = [str(source), *(f"{source}/{name}" for name in names)]
    with suppress(FileNotFoundError):  # Git is repacking.
        return all(os.stat(path).st_mode & stat.S_IROTH for path in paths)
    return True
