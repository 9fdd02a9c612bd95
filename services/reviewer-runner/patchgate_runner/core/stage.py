"""What a stage of a review gives back."""

from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from patchgate_contracts.report import Coverage, Finding, ListedChange, Purpose, Severity, Step

# The source of findings that show a difference, and leave it to a model or a person to say if it is wrong.
VARIED_TESTS = "varied_tests"


class Label(NamedTuple):
    """Why a finding does not count."""

    kind: Literal["dismissed", "disproved", "old", "refuted", "intended"]
    reason: str = ""


class Ruling(NamedTuple):
    """The model's word on a behaviour change or a removed test."""

    asked_for: bool
    reason: str
    # For a defect: the path and line of its cause, and how grave it is, if the model says.
    place: tuple[str, int] | None = None
    severity: Severity | None = None


@dataclass
class StageResult:
    findings: list[Finding] = field(default_factory=list)
    # A stage labels a finding, and never deletes it.
    labelled: list[tuple[Finding, Label]] = field(default_factory=list)
    # Ids of earlier findings. Those that are neither here nor found again stay open.
    fixed: list[str] = field(default_factory=list)
    behaviour_changes: list[ListedChange] = field(default_factory=list)
    removed_tests: list[ListedChange] = field(default_factory=list)
    # Tests that pass on the new code and were not seen to on the old, each with its error if it has one.
    pinning_tests: dict[str, str] = field(default_factory=dict)
    # Earlier findings that are cleared once all these listed changes are ruled to be asked for.
    awaiting: dict[str, set[str]] = field(default_factory=dict)
    rulings: dict[str, Ruling] = field(default_factory=dict)
    coverage: Coverage | None = None
    steps: list[Step] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    already_failing: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    # Holds that make the review incomplete, too.
    omissions: list[str] = field(default_factory=list)
    # What the machine may have lacked. It could be there the next time, so this is not remembered.
    lacks: list[str] = field(default_factory=list)
    # What was seen to pass, or was read.
    evidence: set[Literal["check", "model"]] = field(default_factory=set)
    summary: str = ""
    purposes: list[Purpose] = field(default_factory=list)

    def __or__(self, other: "StageResult") -> "StageResult":
        def joined(name: str) -> object:
            ours, theirs = getattr(self, name), getattr(other, name)
            if ours is None or theirs is None:
                return ours or theirs
            return ours | theirs if isinstance(ours, dict | set) else ours + theirs

        return StageResult(**{each.name: joined(each.name) for each in fields(self)})  # type: ignore[arg-type]
