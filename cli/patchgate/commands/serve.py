from typing import Annotated

import typer

from patchgate_contracts.base import SERVICES
from patchgate_runtime.errors import SetupError


def serve(
    services: Annotated[list[str], typer.Argument(help=f"Any of: {', '.join(SERVICES)}")],
) -> None:
    """Run one or more services against an outside NATS and database."""
    import uvloop

    from patchgate.deploy import serving
    from patchgate.signals import run_until_stopped

    asked = {name.lower().removeprefix("reviewer-") for name in services}
    if unknown := sorted(asked - set(SERVICES)):
        raise SetupError(f"There is no service called {unknown[0]}. Choose from {', '.join(SERVICES)}.")
    # uvloop is quicker with sockets, and slower at starting processes, which only the runner does.
    new_loop = None if "runner" in asked else uvloop.new_event_loop
    run_until_stopped(serving.serve([name for name in SERVICES if name in asked]), new_loop)


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Run")(serve)
