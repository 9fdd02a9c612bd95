"""The new App's secrets, saved for their owner's eyes alone."""

import itertools
import os
import tempfile
from pathlib import Path

from pydantic import BaseModel, Field

from patchgate_runtime.errors import SetupError

SETTINGS_FILE = "github.env"


class NewApp(BaseModel):
    id: int
    slug: str
    html_url: str
    pem: str = Field(repr=False)
    webhook_secret: str | None = Field(None, repr=False, pattern=r"^\S*$")

    @property
    def install_url(self) -> str:
        return f"{self.html_url}/installations/new"


def check_room(folder: Path, *, replace: bool) -> None:
    """GitHub shows a key only once, so whatever could stop us saving it must be found beforehand."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise SetupError(
            f"Cannot write to {folder} ({error.strerror}). Choose another with --data."
        ) from None
    if (folder / SETTINGS_FILE).exists() and not replace:
        raise SetupError(f"{folder / SETTINGS_FILE} already names an App. Add --replace to create another.")


def save(folder: Path, app: NewApp, api: str) -> list[Path]:
    """Returns where the files that were in the way have been moved to."""
    key = folder / f"github-app-{app.id}.pem"
    settings = {
        "GITHUB_APP_ID": app.id,
        "GITHUB_APP_PRIVATE_KEY_FILE": key,
        "GITHUB_WEBHOOK_SECRET": app.webhook_secret,
        "GITHUB_API_BASE": api,
    }
    lines = "".join(f"{name}={value}\n" for name, value in settings.items() if value)
    moved = _write(key, app.pem), _write(folder / SETTINGS_FILE, lines)
    return [path for path in moved if path]


def _write(path: Path, text: str) -> Path | None:
    moved = None
    if os.path.lexists(path):
        backups = (path.with_name(f"{path.name}.{number}.old") for number in itertools.count(1))
        moved = path.rename(next(backup for backup in backups if not backup.exists()))
    with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    return moved
