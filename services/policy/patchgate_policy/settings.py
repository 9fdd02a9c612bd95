"""The policy service's settings."""

from pydantic import Field, field_validator

from patchgate_contracts.policy import parse_reviewer
from patchgate_runtime.settings import ServiceSettings


class Settings(ServiceSettings):
    model: str | None = Field(None, description="provider:model, for projects that name no reviewer")
    admin_token: str | None = Field(None, repr=False, description="Unset means the one in the data folder")

    @field_validator("model")
    @classmethod
    def _names_a_reviewer(cls, value: str | None) -> str | None:
        parse_reviewer(value)
        return value

    @field_validator("admin_token")
    @classmethod
    def _fits_a_header(cls, value: str | None) -> str | None:
        if value and not (value.isascii() and value.isprintable()):
            raise ValueError("a token holds only printable ASCII characters")
        return value
