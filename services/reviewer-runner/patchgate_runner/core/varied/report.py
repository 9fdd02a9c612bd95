"""Groups differences by their cause, and words them as findings and listed changes."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from patchgate_contracts.report import Finding, ListedChange, Reproduction
from patchgate_runner.core.failures import digest
from patchgate_runner.core.stage import VARIED_TESTS
from patchgate_runner.core.varied.differences import Difference
from patchgate_runner.core.varied.modules import Function
from patchgate_runner.core.varied.reproduction import expression_at
from patchgate_runner.core.varied.trials import Event, turn
from patchgate_runner.core.varied.values import in_turn
from patchgate_runner.core.wording import excerpt

NAME = "varied tests"
# Starts the id of a finding that no test of the change can declare.
ACCIDENT = "accident-"
_MOST_ALIKE = 5
_REMEDIES = {
    "accident": "The merge base handles this input. If it is no longer allowed, refuse it with a `raise`.",
    "result": "No test of this change shows that this was meant. If it was, add one.",
}


def is_finding(found: Difference, *, declared: bool) -> bool:
    """`declared` is true if the change's tests show that it is meant."""
    return not found.doubt and (found.kind == "accident" or (found.kind == "result" and not declared))


def by_cause(
    differences: Iterable[Difference], trees: Mapping[str, ast.Module]
) -> dict[str, list[Difference]]:
    """By an id that lasts from round to round. The worst and simplest come first."""

    def rank(found: Difference) -> tuple[object, ...]:
        variation = found.observed.variation
        changes = variation.changes
        size = len(found.observed.seed.source) + sum(len(new) for _, new in changes)
        gravity = ("accident", "result", "refusal").index(found.kind)
        return bool(found.doubt), variation.retypes, gravity, variation.precedes, len(changes), size

    groups: dict[str, list[Difference]] = {}
    for found in sorted(differences, key=rank):
        path, line = found.place or ("", 0)
        around = [
            node.name
            for node in ast.walk(trees.get(path, ast.Pass()))
            if isinstance(node, Function | ast.ClassDef) and node.lineno <= line <= (node.end_lineno or 0)
        ]
        prefix = ACCIDENT if found.kind == "accident" else "varied-"
        # A fix mostly makes more inputs work, which must not hide the one that no longer does.
        around += ["lost"] * (found.kind != "accident" and turn(found.before, found.after) == "to no")
        groups.setdefault(prefix + digest(path, *around, length=8), []).append(found)
    return groups


def finding(key: str, found: Difference, reproduction: Reproduction, alike: Sequence[Difference]) -> Finding:
    """`alike` have the same cause. A few are named, since the first may be the one that was meant."""
    # Those with other results come first, since they say more.
    by_result = defaultdict(list)
    for each in (found, *alike):
        by_result[each.after.text].append(each)
    named = dict.fromkeys(_how(each, briefly=True) for each in in_turn(by_result.values()))
    more = list(named)[1 : 1 + _MOST_ALIKE]
    also = f"\nIt also differs {', '.join(more)}." if more else ""
    before, after = _results(found, 600)
    path, line = found.place or (None, None)
    return Finding(
        id=key,
        severity="medium",
        title=_title(found),
        detail=f"This is {found.observed.seed.origin} {_how(found)}. {_REMEDIES[found.kind]}",
        path=path,
        line=line,
        source=VARIED_TESTS,
        proof="reproduced",
        evidence=f"At the merge base: {before}\nAt the head:       {after}{also}",
        before=before,
        after=after,
        reproduction=reproduction,
    )


def listed_change(key: str, found: Difference) -> ListedChange:
    before, after = _results(found, 240)
    path, line = found.place or (None, None)
    return ListedChange(
        id=key,
        title=_title(found) + (f", though {found.doubt}" if found.doubt else ""),
        check=NAME,
        tests=[f"{found.observed.seed.origin} {_how(found)}"],
        path=path,
        line=line,
        before=before,
        after=after,
        informs=True,
    )


def _title(found: Difference) -> str:
    code = expression_at(found) or ""
    subject = f"`{code}`" if "(" in code and len(code) <= 70 and "\n" not in code else None
    subject = subject or f"A variation of {found.observed.seed.function}"
    if found.after.origin == "hang":
        return f"{subject} no longer finishes"
    if found.after.origin:
        return f"{subject} now raises {found.after.text}"
    return (
        f"{subject} no longer raises {found.before.text}"
        if found.before.origin
        else f"{subject} gives another result"
    )


def _how(found: Difference, *, briefly: bool = False) -> str:
    def said(old: str, new: str) -> str:
        old, new = (text and f"`{excerpt(text, 80)}`" for text in (old, new))
        if old and new:
            return f"with {new}" if briefly else f"with {new} in place of {old}"
        if found.observed.variation.precedes:
            return f"with {new} called first"
        return f"with {new} added" if new else f"without {old}"

    return " and ".join(said(*change) for change in found.observed.variation.changes) or "as it is"


def _results(found: Difference, most: int) -> tuple[str, str]:
    """Long values are shown from just before they part."""
    texts = [_said(found.before), _said(found.after)]
    alike = next(
        (at for at, (old, new) in enumerate(zip(*texts, strict=False)) if old != new), min(map(len, texts))
    )
    start = max(0, alike - most // 3) if max(map(len, texts)) > most else 0
    before, after = (
        "…" * bool(start) + text[start : start + most] + "…" * (len(text) > start + most) for text in texts
    )
    return before, after


def _said(event: Event) -> str:
    if event.origin == "hang":
        return "does not finish"
    return f"raises {event.text}: {event.message}".removesuffix(": ") if event.origin else event.text
