import sys
from typing import Annotated

import typer


def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit after the first story.")] = False,
    port: Annotated[int, typer.Option(min=0, max=65_535, help="The dashboard's; 0 takes a free one.")] = 0,
) -> None:
    """Watch a bug being found and its fix approved, against mock GitHub. Needs no key or account."""
    from patchgate.demo.run import run
    from patchgate.demo.stories import DemoFailed
    from patchgate.signals import run_until_stopped

    try:
        finished = run_until_stopped(run(port, once=once))
    except DemoFailed as failure:
        print(f"patchgate: the demo failed. {failure}", file=sys.stderr)
        raise typer.Exit(1) from None
    if once and not finished:
        raise typer.Exit(130)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run")(demo)
