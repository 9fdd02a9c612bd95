"""Writes the next migration from the tables: .venv/bin/python scripts/migration.py PACKAGE MESSAGE."""

import importlib
import subprocess
import sys
from pathlib import Path

from alembic import command
from sqlalchemy import create_engine
from sqlmodel import AutoString

from patchgate_runtime.migrations import configured

package, message = sys.argv[1:]
tables = importlib.import_module(f"{package}.tables")
versions = Path(tables.__file__).parent / "migrations" / "versions"
versions.mkdir(parents=True, exist_ok=True)


def render(kind, item, _):
    return "sa.String()" if kind == "type" and isinstance(item, AutoString) else False


with create_engine("sqlite://").begin() as connection:
    config = configured(connection, versions, target_metadata=tables.metadata, render_item=render)
    command.upgrade(config, "head")
    number = f"{len(list(versions.glob('[0-9]*.py'))) + 1:04}"
    written = Path(command.revision(config, message, autogenerate=True, rev_id=number).path)
written.write_text("".join(line for line in written.read_text().splitlines(True) if "# ###" not in line))
subprocess.run([sys.executable, "-m", "ruff", "format", "-q", written], check=True)
