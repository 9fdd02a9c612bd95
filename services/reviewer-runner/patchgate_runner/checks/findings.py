"""Words a failure as a finding."""

import hashlib
from typing import Literal

from patchgate_contracts.report import Finding, Reproduction
from patchgate_runner.checks.cases import Failure, Place
from patchgate_runner.config.file import Check
from patchgate_runner.core.wording import excerpt
from patchgate_runtime.redaction import redact

_SUBJECTS = {
    "test": "{name} fails",
    "build": "{name} does not build or load",
    "crash": "The test binary {name} crashes",
    "check": "The {check} check fails",
}


def finding_id(check: str, name: str) -> str:
    """The same for the checks and the audit, so that a test which is deleted is not a second finding."""
    return hashlib.sha256(f"{check}\0{name}".encode(errors="replace")).hexdigest()[:12]


def from_check(check: Check, failure: Failure, place: Place | None) -> Finding:
    if failure.kind == "lint":
        title = f"{failure.rule}: {excerpt(' '.join(failure.text.split()), 200)}"
        detail = f"The {check.name} check reports this at the head, and not at the merge base."
    else:
        title = _subject(check, failure)
        detail = f"The {check.name} check shows this twice at the head, and not at the merge base."
    return _finding(check, failure, place, "check", title, detail, check.run)


def from_audit(check: Check, failure: Failure, place: Place | None, restore: str) -> Finding:
    title = f"{_subject(check, failure)} with the merge base's tests"
    detail = (
        "This change edits, skips or deletes tests. As they were at the merge base, they pass on the old "
        "code and fail here on the new, so behaviour changed without the suite showing it. If that is "
        "intended, say so in the description; if not, restore the test and mend the code."
    )
    found = _finding(check, failure, place, "audit", title, detail, f"{restore}\n{check.run}")
    return found.model_copy(update={"severity": "medium"})


def _subject(check: Check, failure: Failure) -> str:
    return _SUBJECTS[failure.kind].format(name=excerpt(failure.name, 200), check=check.name)


def _finding(
    check: Check,
    failure: Failure,
    place: Place | None,
    source: Literal["check", "audit"],
    title: str,
    detail: str,
    command: str,
) -> Finding:
    path, line = place or (None, None)
    telling = excerpt(redact(excerpt(failure.text.strip("\n"), 20_000)), 3000)
    return Finding(
        id=finding_id(check.name, failure.name),
        severity=failure.severity,
        title=title,
        detail=detail,
        path=path,
        line=line,
        source=source,
        proof="reproduced",
        evidence=f"$ {check.run}\n{telling}",
        reproduction=Reproduction(command=command),
        check=check.name,
        test=failure.rule or failure.name or None,
    )
