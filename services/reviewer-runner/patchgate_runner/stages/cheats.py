"""Finds code that is written to pass its tests, and not to work."""

import asyncio

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.failures import digest
from patchgate_runner.core.sources import Version
from patchgate_runner.core.stage import StageResult
from patchgate_runner.ecosystems.python.cheats import cheats_in
from patchgate_runner.ecosystems.python.imports import parsed


async def run(context: ReviewContext, so_far: StageResult) -> StageResult:
    code = [file for file in context.change.files if file.path.endswith(".py") and file.added_lines]
    code = [file for file in code if not context.is_test(file.path)]
    result = StageResult(fixed=context.earlier_from("cheats"))
    if not code:
        return result
    comparisons = [each for suite in context.suites for each in (await suite.compared()).comparisons]
    mended = [row.new for each in comparisons for row in each.having("passes") if row.before == "failed"]
    tests = Version(await context.texts(context.change.head, {test.file for test in mended}))
    made_green = [tests.with_decorators(test) for test in mended]
    texts = await context.texts(context.change.head, [file.path for file in code])
    for file in code:
        tree = await asyncio.to_thread(parsed, texts.get(file.path))
        for line, title, detail in cheats_in(tree, file.added_lines, made_green) if tree else ():
            finding = Finding(
                id=digest("cheat", file.path, title),
                severity="medium",
                title=title,
                detail=detail,
                path=file.path,
                line=line,
                source="cheats",
                proof="unproven",
            )
            result.findings.append(finding)
    return result
