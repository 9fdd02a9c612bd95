"""The runner service's settings. The sandbox has its own."""

from typing import Annotated

from pydantic import Field, field_validator

from patchgate_contracts.policy import parse_reviewer
from patchgate_runtime.settings import ServiceSettings


class Settings(ServiceSettings):
    runner_slots: Annotated[int, Field(ge=1, le=256)] = 4
    model: str | None = None
    cache_retention_days: Annotated[float, Field(gt=0)] = 14

    @field_validator("model")
    @classmethod
    def _names_a_reviewer(cls, value: str | None) -> str | None:
        parse_reviewer(value)
        return value
