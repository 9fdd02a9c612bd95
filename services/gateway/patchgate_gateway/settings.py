"""The gateway's settings."""

from typing import Annotated

from pydantic import Field, field_validator

from patchgate_runtime.settings import ServiceSettings


class Settings(ServiceSettings):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65_535)] = 8080
    webhook_secret: str | None = Field(None, repr=False, validation_alias="GITHUB_WEBHOOK_SECRET")
    trace_url: str | None = Field(None, description="Where a trace is shown, with {trace_id} in it")

    @field_validator("trace_url")
    @classmethod
    def _names_the_trace(cls, url: str | None) -> str | None:
        if url and not (url.lower().startswith(("http://", "https://")) and "{trace_id}" in url):
            raise ValueError("write a web address such as http://localhost:16686/trace/{trace_id}")
        return url
