"""`patchgate init`: writes down the setup and checks that a review would detect."""

from pathlib import Path
from typing import Annotated

import typer

from patchgate_runtime.errors import SetupError

_HEADER = "# How patchgate builds and tests this repository. Reviews read it from the base branch.\n"
_EXAMPLE = """
# setup = ["make dependencies"]  # the only step with network access
#
# [[checks]]
# name = "tests"
# run = "make test"
# report = "report.xml"  # optional: JUnit XML or SARIF
"""


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Set up")(init)


def init(
    path: Annotated[Path, typer.Argument(help="A git repository, or a folder in one.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a .patchgate.toml with the setup and checks that suit this repository."""
    from patchgate.local.repository import Repository
    from patchgate.terminal import printable
    from patchgate_runner.config import file as config
    from patchgate_runner.ecosystems import detection
    from patchgate_runner.ecosystems.snapshot import Snapshot

    repository = Repository.at(path)
    if (root := repository.root) is None:
        raise SetupError(f"{repository.git_dir} has no work tree to write to. Name a clone of it.")
    target = root / config.FILE
    if target.exists() and not force:
        raise SetupError(f"{target} exists already. Edit it, or replace it with --force.")
    listing = repository.ask("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = dict.fromkeys(sorted(name for name in listing.split("\0") if (root / name).is_file()))
    texts = {name: (root / name).read_text("utf-8-sig", "replace") for name in detection.telling_files(paths)}
    commit = Snapshot(paths, texts)
    detected = detection.as_config(
        commit, [(each, each.plans[0]) for each in detection.detect(commit, commit)]
    )
    text = _HEADER + (config.dump(detected) if detected.checks else _EXAMPLE)
    try:
        target.unlink(missing_ok=True)
        target.write_text(text, "utf-8")
    except OSError as error:
        raise SetupError(f"{target} cannot be written: {error.strerror}.") from None
    then = "" if detected.checks else "No Python, Node, Go or Rust tests were found, so fill in the example. "
    print(printable(f"{text}\nWrote {target}. {then}It takes effect once it is on the base branch."))
