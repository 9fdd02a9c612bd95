"""The gateway's settings."""

from typing import Annotated

from pydantic import Field

from patchgate_runtime.settings import ServiceSettings


class Settings(ServiceSettings):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8080
    webhook_secret: str | None = Field(None, repr=False, validation_alias="GITHUB_WEBHOOK_SECRET")
