"""Where this machine's state is kept. Every command must arrive at the same folder."""

import os
from pathlib import Path

from patchgate_runtime.settings import default_data_dir


def data_folder(given: Path | None = None) -> Path:
    """A quoted value, a unit file and a .env file all leave `~` as it is."""
    named = given or os.environ.get("PATCHGATE_DATA_DIR", "").strip() or default_data_dir()
    return Path(named).expanduser().absolute()
