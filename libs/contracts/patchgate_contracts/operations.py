"""What an operator asks about the installation itself."""

from datetime import datetime

from pydantic import Field

from patchgate_contracts.base import PREFIX, Done, Page, Paged, Request, ServiceName, Value


class Diagnosis(Value):
    name: str
    ok: bool
    detail: str = Field(description="What was found and, where it is not ok, the remedy")
    optional: bool = Field(False, description="Reviews can run without it")


class Health(Value):
    diagnoses: list[Diagnosis] = []


class HealthRequest(Request[Health]):
    thorough: bool = Field(False, description="Also make the checks that call GitHub")


class PolicyHealth(HealthRequest, to="policy", by=("gateway",)):
    pass


class CyclesHealth(HealthRequest, to="cycles", by=("gateway",)):
    pass


class RunnerHealth(HealthRequest, to="runner", by=("gateway",)):
    pass


class PublisherHealth(HealthRequest, to="publisher", by=("gateway",)):
    pass


HEALTH_REQUESTS: dict[ServiceName, type[HealthRequest]] = {
    kind.recipient: kind for kind in (PolicyHealth, CyclesHealth, RunnerHealth, PublisherHealth)
}


class DeadLetter(Value):
    id: int = 0
    subject: str
    body: str
    error: str
    at: datetime


def dead_letter_subject(service: str) -> str:
    return f"{PREFIX}.dead.{service}"


class ListDeadLetters(Paged, Request[Page[DeadLetter]], to="cycles", by=("gateway",)):
    pass


class ReplayDeadLetter(Request[Done], to="cycles", by=("gateway",)):
    letter_id: int


class DiscardDeadLetter(Request[Done], to="cycles", by=("gateway",)):
    letter_id: int


class Backlog(Value):
    waiting: dict[ServiceName, int]
    dead_letters: int


class GetBacklog(Request[Backlog], to="cycles", by=("gateway",)):
    pass
