"""The cycles service's own settings."""

from pydantic import Field

from patchgate_runtime.settings import ServiceSettings


class Settings(ServiceSettings):
    lease_s: float = Field(60, gt=0, le=86_400, description="How long a silent runner or host keeps its run")
    log_retention_days: float = Field(30, gt=0, le=36_500, description="How long a run's log is kept")
