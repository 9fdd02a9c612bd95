"""Gives findings the code around them."""

import asyncio

from patchgate_contracts.report import Finding, Report
from patchgate_runner.core.change import Change
from patchgate_runner.core.snippets import snippet
from patchgate_runner.git.repository import GitRepository
from patchgate_runtime.redaction import redact

MOST_FINDINGS = 50
MOST_FILE_BYTES = 500_000


async def with_code(
    report: Report, repository: GitRepository, change: Change, withheld: set[str | None]
) -> Report:
    """Nothing is quoted from a file that is `withheld`, or that holds what looks like a secret."""
    wanted = {each.path for each in report.findings[:MOST_FINDINGS] if each.path and each.line} - withheld
    tree = await repository.tree(change.head) if wanted else {}
    paths = [path for path in wanted if path in tree and tree[path].is_file]
    sizes = await repository.sizes(tree, paths)
    contents = await repository.read(tree, [path for path in sizes if sizes[path] <= MOST_FILE_BYTES])
    patches = {file.path: file.patch for file in change.files}

    def quote() -> list[Finding]:
        texts = {path: data.decode(errors="replace") for path, data in contents.items() if b"\0" not in data}
        # A few lines of a key would no longer be recognised, so the whole file is examined.
        safe = {
            path
            for path in texts
            if all(redact(text) == text for text in (texts[path], patches.get(path, "")))
        }
        findings = []
        for index, each in enumerate(report.findings):
            path, line, code = each.path or "", each.line, []
            if path in safe and line and index < MOST_FINDINGS:
                code = snippet(texts[path], patches.get(path, ""), each.start_line or line, line)
            findings.append(each.model_copy(update={"code": code}))
        return findings

    return report.model_copy(update={"findings": await asyncio.to_thread(quote)})
