"""What one run of the reviewer found."""

from typing import Literal, get_args

from pydantic import Field

from patchgate_contracts.base import Value

Verdict = Literal["approved", "commented", "changes_requested"]
Severity = Literal["high", "medium", "low"]
# The gravest first.
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Reproduction(Value):
    files: dict[str, str] = Field(default={}, description="Files to add to the checkout, by path")
    command: str = Field(description="A shell command that fails while the defect is there")


class Finding(Value):
    id: str = Field(description="The same in every round, for as long as the defect stays")
    severity: Severity
    title: str
    detail: str = ""
    path: str | None = None
    line: int | None = Field(None, description="The last line meant, in the head's version of the file")
    start_line: int | None = None
    source: Literal["check", "audit", "agent"]
    proof: Literal["reproduced", "unproven"]
    evidence: str = ""
    suggestion: str | None = Field(None, description="Replaces the lines from start_line to line")
    suggestion_verified: bool = False
    reproduction: Reproduction | None = None
    check: str | None = Field(None, description="The check that found it")
    test: str | None = Field(None, description="The failing test, or the linter's rule")
    tests_from: str | None = Field(None, description="The commit that has the test, if the change added it")
    carried: bool = Field(False, description="An earlier round posted it: it counts, but gets no new comment")
    advisory: bool = Field(False, description="Unproven, on code that an earlier round passed: never blocks")


class Usage(Value):
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    requests: int = 0
    cost_usd: float | None = Field(None, description="None where no price is known")

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            requests=self.requests + other.requests,
            cost_usd=sum(costs) if costs else None,
        )


class Step(Value):
    """One line of "what ran": setup, a check, the test audit, the model."""

    name: str
    outcome: Literal["passed", "failed", "unusable", "skipped"]
    detail: str = ""


class Report(Value):
    verdict: Verdict
    summary: str
    head: str
    merge_base: str
    complete: bool = True
    usage: Usage = Usage()
    findings: list[Finding] = Field(default=[], description="Every open finding, carried ones included")
    fixed: list[str] = Field(default=[], description="Ids of earlier findings that are gone")
    steps: list[Step] = []
    notes: list[str] = Field(default=[], description="Worth knowing, but no part of the verdict")
    omissions: list[str] = Field(default=[], description="What an incomplete review left out")
    model: str | None = Field(None, description="The model that read the change, if one did")
    could_approve: bool = Field(True, description="False when it would have commented even with no finding")
    hunks: dict[str, list[tuple[int, int]]] = Field(
        default={}, description="First and last head line of each hunk of git's diff, for paths with findings"
    )
    phases: dict[str, float] = Field(default={}, description="Seconds, in the order that they ran")
