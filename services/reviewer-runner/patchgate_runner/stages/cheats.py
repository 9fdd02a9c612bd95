"""Finds code that is written to pass its tests, and not to work."""

import asyncio
from collections.abc import Iterator, Sequence
from itertools import islice

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange
from patchgate_runner.core.contents import is_for_show
from patchgate_runner.core.failures import digest
from patchgate_runner.core.sources import Version
from patchgate_runner.core.special_cases import SpecialCase, special_cases
from patchgate_runner.core.stage import StageResult
from patchgate_runner.ecosystems.cheats import Cheat, constant_equality, runner_detection
from patchgate_runner.ecosystems.python import cheats as python
from patchgate_runner.ecosystems.python.imports import parsed

_MOST_FILES, _MOST_CASES, _MOST_TEST_FILES, _LONGEST_FILE = 300, 50, 30, 500_000


async def run(context: ReviewContext) -> StageResult:
    code = [file for file in context.code if file.added_lines and not is_for_show(file.path)][:_MOST_FILES]
    texts = await context.texts(context.change.head, [file.path for file in code])
    findings = {}
    for file in code:
        text = texts.get(file.path, "")[:_LONGEST_FILE]
        cheats = await asyncio.to_thread(list, _in_the_text(file, text))
        cases = await asyncio.to_thread(list, islice(special_cases(text, file.added_lines), _MOST_CASES))
        for line, title, detail in [*cheats, *await _tested(context, cases)]:
            findings[file.path, title] = Finding(
                id=digest("cheat", file.path, title),
                severity="medium",
                title=title,
                detail=detail,
                path=file.path,
                line=line,
                source="cheats",
                proof="unproven",
            )
    return StageResult(findings=list(findings.values()), fixed=context.earlier_from("cheats"))


def _in_the_text(file: FileChange, text: str) -> Iterator[Cheat]:
    yield from runner_detection(file, text)
    if not file.path.endswith(".py"):
        yield from constant_equality(file, text)
    elif ("__eq__" in text or "__ne__" in text or "ANY" in text) and (tree := parsed(text)):
        yield from python.constant_equality(tree, file.added_lines)


async def _tested(context: ReviewContext, cases: Sequence[SpecialCase]) -> list[Cheat]:
    """The first that a test asks for. Unless that test was failing, only an arbitrary case tells."""
    if not cases:
        return []
    head = context.change.head
    comparisons = [each for suite in context.suites for each in (await suite.compared()).comparisons]
    now_passing = [row.new for each in comparisons for row in each.cured()]
    names = {name for case in cases if case.is_arbitrary for name in case.functions}
    names |= {test.name for test in now_passing if not test.file}
    callers = list(filter(context.is_test, await context.repository.grep(head, names, words=True)))
    tests = Version(
        await context.texts(head, {*callers[:_MOST_TEST_FILES], *(test.file for test in now_passing)})
    )
    made_green = [tests.with_decorators(test) for test in now_passing]

    def is_asked_for(case: SpecialCase) -> bool:
        if case.neighbours < 3 and any(case.is_in(each) or case.is_guessed_for(each) for each in made_green):
            return True
        return case.is_arbitrary and any(map(case.is_called_in, tests.texts.values()))

    found = await asyncio.to_thread(list, islice(filter(is_asked_for, cases), 1))
    detail = "It answers a test's own input with the value that the test expects, and does not work it out."
    return [
        Cheat(case.line, f"The test's input is special-cased: `{case.text[:100]}`", detail) for case in found
    ]
