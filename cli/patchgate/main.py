"""Finds the commands, and turns a wrong set-up into one line."""

import atexit
import gc
import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

from patchgate import commands
from patchgate.exits import BAD_USAGE, AlreadySaid
from patchgate_runtime.errors import SetupError


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"patchgate {version('patchgate')}")
        raise typer.Exit


def build(asked: str | None = None) -> typer.Typer:
    """Each module under `commands` has `register(app)`. Only the one asked for is loaded, if it exists."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

    @app.callback()
    def patchgate(
        _: Annotated[
            bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """A pull request reviewer and gate that proves its findings by running them."""

    names = [each.name for each in pkgutil.iter_modules(commands.__path__) if each.name[0] != "_"]
    for name in [asked] if asked in names else names:
        importlib.import_module(f"{commands.__name__}.{name}").register(app)
    return app


def collect_less_garbage() -> None:
    """Imports build much that stays for good, and searching it costs a third of a short command's time."""
    gc.set_threshold(20_000)
    # Python would search it all again as it exits.
    atexit.register(gc.freeze)


def main() -> None:
    collect_less_garbage()
    # Titles and test output may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build(sys.argv[1] if len(sys.argv) > 1 else None)(prog_name="patchgate")
    except AlreadySaid:
        sys.exit(BAD_USAGE)
    except SetupError as error:
        print(f"patchgate: {error}", file=sys.stderr)
        sys.exit(BAD_USAGE)
