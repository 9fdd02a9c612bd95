"""The settings that every service shares. Each is read from the environment as PATCHGATE_<NAME>."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from patchgate_contracts.policy import parse_reviewer
from patchgate_runtime.errors import SetupError

S = TypeVar("S", bound=BaseSettings)


def data_folder(given: Path | None = None) -> Path:
    """Where this machine's state is kept. A unit file and a .env file both leave `~` as it is."""
    usual = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share") / "patchgate"
    return Path(given or os.environ.get("PATCHGATE_DATA_DIR", "").strip() or usual).expanduser().absolute()


class EnvironmentSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PATCHGATE_", env_ignore_empty=True, populate_by_name=True, str_strip_whitespace=True
    )


class ServiceSettings(EnvironmentSettings):
    nats_url: str = Field(
        "nats://127.0.0.1:4222", repr=False, description="Several, with commas, for a cluster"
    )
    nats_replicas: Annotated[int, Field(ge=1, le=5)] = 1
    nats_restart_file: Path | None = Field(None, description="Written to ask for a restart of nats-server")
    database_url: str | None = Field(None, repr=False, description="PostgreSQL; unset means SQLite")
    data_dir: Annotated[Path, AfterValidator(data_folder)] = Field(default_factory=data_folder)
    public_url: str | None = Field(None, description="Where people reach the dashboard, for links")
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["text", "json"] = "json"

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _any_case(cls, value: str) -> str:
        return value.strip().lower()

    @field_validator("public_url")
    @classmethod
    def _holds_no_other_setting(cls, url: str | None) -> str | None:
        # It is posted on GitHub, and a line added to a .env file with no final newline joins the last value.
        if url and ("=" in url or len(url.split()) > 1):
            raise ValueError("another setting has run into it. If that was a secret, replace the secret")
        return url


class ReviewerSettings(ServiceSettings):
    model: str | None = Field(None, description="provider:model, for projects that name no reviewer")

    @field_validator("model")
    @classmethod
    def _names_a_reviewer(cls, value: str | None) -> str | None:
        parse_reviewer(value)
        return value


def load(kind: type[S], **overrides: Any) -> S:
    """Reads settings, and names the variable when one is wrong."""
    try:
        return kind(**overrides)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise SetupError(cause) from None
        name = str(problem["loc"][0])
        variable = name if name.isupper() else f"PATCHGATE_{name.upper()}"
        raise SetupError(f"{variable} is not valid: {cause.rstrip('.')}. Correct it or unset it.") from None
