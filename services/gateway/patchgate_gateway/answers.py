"""Answers that the gateway puts together itself."""

from pydantic import BaseModel, Field

from patchgate_contracts.base import RefusalKind, ServiceName, Value
from patchgate_contracts.operations import Diagnosis
from patchgate_contracts.views import Approval, IssueView
from patchgate_contracts.workspace import Project

STATUS: dict[RefusalKind, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "invalid": 422,
    "unavailable": 503,
}


class Problem(Value):
    detail: str = Field(description="The cause, and what to do about it")


class UpdatedProject(Project):
    notice: str | None = Field(None, description="What the change does not reach")


class UpdatedIssue(IssueView):
    notice: str | None = Field(None, description="What the change does not reach")


class CreatedTask(Value):
    issue: IssueView
    approval: Approval


class Loop(BaseModel):
    enabled: bool
    auto_merge: bool = Field(serialization_alias="autoMerge")


class LoginLink(Value):
    url: str


class ServiceDiagnosis(Diagnosis):
    service: ServiceName


class Diagnoses(Value):
    ready: bool = Field(description="Every diagnosis that is not optional is ok")
    diagnoses: list[ServiceDiagnosis]
