"""Who a person is on GitHub, their roles there, and the part of the workspace that a caller may see."""

from typing import Literal

from pydantic import Field

from patchgate_contracts.base import Request, Value

# In rising order.
ProjectRole = Literal["read", "write", "maintain", "admin"]
CALLBACK_PATH = "/login/github/callback"


class Scope(Value):
    projects: list[str]
    issues: list[str] | None = Field(None, description="Only these of the projects' issues")


class Scoped(Value):
    """A request that lists or counts. The gateway narrows it to what its caller may see."""

    within: Scope | None = None


class Subject(Value):
    issue_id: str


class FindSubject(Request[Subject], to="cycles", by=("gateway",)):
    """The issue that a run or an approval belongs to."""

    kind: Literal["run", "approval"]
    id: str


class FindingOwner(Value):
    number: int


class FindFindingOwner(Request[FindingOwner], to="cycles", by=("gateway",)):
    """The one pull request of an issue that has this finding."""

    issue_id: str
    finding_id: str


class ListOwnWork(Request[Scope], to="cycles", by=("gateway",)):
    """The issues that a host has worked on."""

    host_id: str


class Person(Value):
    id: int = Field(description="GitHub's, which outlasts a change of login")
    login: str


class SignInPage(Value):
    url: str | None = Field(
        None, description="With the App's client id. None where signing in is not set up."
    )


class GetSignInPage(Request[SignInPage], to="publisher", by=("gateway",)):
    pass


class Consent(Value):
    """What a browser brings back from GitHub, with what proves that it is the one that went there."""

    code: str = Field(repr=False)
    verifier: str = Field(repr=False)
    redirect_uri: str


class IdentifyPerson(Request[Person], to="publisher", by=("policy",)):
    consent: Consent


class Roles(Value):
    by_repository: dict[int, ProjectRole] = {}
    problem: str | None = Field(None, description="Why a role could not be read, and so is left out")


class ReadRoles(Request[Roles], to="publisher", by=("policy",)):
    """As GitHub gave them at most four minutes ago."""

    person: Person
