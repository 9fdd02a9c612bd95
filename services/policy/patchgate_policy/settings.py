"""The policy service's settings."""

from pydantic import Field, field_validator

from patchgate_runtime.settings import ReviewerSettings


class Settings(ReviewerSettings):
    admin_token: str | None = Field(None, repr=False, description="Unset means the one in the data folder")
    port: int = Field(8080, description="The gateway's, for links where there is no public address")
    restored_at: float | None = Field(None, description="A Unix time. Tokens made before it are revoked.")

    @field_validator("port", mode="before")
    @classmethod
    def _first_of_a_range(cls, value: object) -> object:
        # Compose takes a range, to give several gateways a port each.
        return value.partition("-")[0] if isinstance(value, str) else value

    @field_validator("admin_token")
    @classmethod
    def _fits_a_header(cls, value: str | None) -> str | None:
        if value and not (value.isascii() and value.isprintable()):
            raise ValueError("a token holds only printable ASCII characters")
        return value
