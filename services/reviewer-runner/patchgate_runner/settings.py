"""The runner service's settings. The sandbox has its own."""

from typing import Annotated

from pydantic import Field

from patchgate_runtime.settings import ReviewerSettings


class Settings(ReviewerSettings):
    runner_slots: Annotated[int, Field(ge=1, le=256)] = 4
    cache_retention_days: Annotated[float, Field(gt=0)] = 14
