"""Where a finding is: whether its lines exist, and where they have moved since an earlier round."""

import hashlib
from collections.abc import Mapping
from contextlib import AsyncExitStack

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import numbered, repository_path
from patchgate_runner.llm.answers import Claim
from patchgate_runner.llm.parts import shown
from patchgate_runner.sandbox.protocol import Workspace

MAX_FILE = 5_000_000
_PREFIX = "agent-"
_MARK = 8


class Places(AsyncExitStack):
    """The head's lines. The diff answers most questions, and a clean checkout is opened for the rest."""

    def __init__(self, context: ReviewContext) -> None:
        super().__init__()
        self._context = context
        self._changed = {file.path: file for file in context.change.files}
        self._spelt = {shown(path): path for path in self._changed if shown(path) not in self._changed}
        self._renamed = {
            file.old_path: file.path for file in context.change.files if file.status == "renamed"
        }
        self._in_diff: dict[str, dict[int, str]] = {}
        self._whole: dict[str, dict[int, str]] = {}
        self._workspace: Workspace | None = None

    async def finding_from(self, claim: Claim) -> Finding | None:
        """None if the path or the line does not exist."""
        path = self._spelt.get(claim.path) or repository_path(claim.path)
        if path is None:
            return None
        first, last = sorted((claim.start_line or claim.line, claim.line))
        file = self._changed.get(path)
        # A deleted file, a binary or a change of mode has no line to point at.
        lineless = file and (file.status == "deleted" or file.content in ("binary", "submodule"))
        text = "" if lineless else self._diff(path).get(last)
        if text is None:
            text = (await self._file(path)).get(last)
        if text is None or (first < 1 and not lineless):
            return None
        title = " ".join(claim.title.split())[:200] or "A defect"
        return Finding(
            id=f"{_PREFIX}{_digest(text.strip(), _MARK)}{_digest(f'{path}:{last}:{title}', 6)}",
            severity=claim.severity,
            title=title,
            detail=claim.detail.strip()[:4000],
            path=path,
            line=None if lineless else last,
            start_line=None if lineless or first == last else first,
            source="agent",
            proof="unproven",
            suggestion=None if lineless or len(claim.suggestion or "") > 10_000 else claim.suggestion,
            reproduction=claim.reproduction.as_reproduction() if claim.reproduction else None,
        )

    async def follow(self, finding: Finding) -> tuple[Finding, bool]:
        """An earlier finding at its present place, and whether its line was found unchanged.

        An id starts with a digest of the line's text, so this needs no earlier commit, which a force-push
        may have taken away.
        """
        path, was = self._renamed.get(finding.path, finding.path), finding.line
        finding = finding.model_copy(update={"path": path})
        if path is None or was is None or finding.source != "agent":
            return finding, False
        mark = finding.id.removeprefix(_PREFIX)[:_MARK]
        matches = _marked(self._diff(path), mark) or _marked(await self._file(path), mark)
        if not matches:
            return finding, False
        line = min(matches, key=lambda number: abs(number - was))
        start = finding.start_line and max(1, finding.start_line + line - was)
        return finding.model_copy(update={"line": line, "start_line": start}), True

    def _diff(self, path: str) -> dict[int, str]:
        if path not in self._in_diff:
            lines = numbered(self._changed[path].patch) if path in self._changed else ()
            self._in_diff[path] = {number: text[1:] for number, text in lines if text[0] != "-"}
        return self._in_diff[path]

    async def _file(self, path: str) -> dict[int, str]:
        if path not in self._whole:
            if self._workspace is None:
                opening = self._context.workbench.open(self._context.change.head, prepared=False)
                self._workspace = await self.enter_async_context(opening)
            content = await self._workspace.read(path, limit=MAX_FILE)
            lines = [] if content is None else content.decode(errors="replace").removesuffix("\n").split("\n")
            self._whole[path] = dict(enumerate(lines, 1))
        return self._whole[path]


def _marked(lines: Mapping[int, str], mark: str) -> list[int]:
    return [number for number, text in lines.items() if _digest(text.strip(), _MARK) == mark]


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]
