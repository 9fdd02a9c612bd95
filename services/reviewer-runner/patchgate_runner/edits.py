"""What a reader should know about the files that a change touches."""

from patchgate_contracts.report import Finding
from patchgate_runner.base_branch import governs_reviews
from patchgate_runner.checks.findings import finding_id
from patchgate_runner.config import file as config
from patchgate_runner.context import Results
from patchgate_runner.core.change import Change
from patchgate_runner.core.wording import listed
from patchgate_runner.git.repository import GitRepository

_NOT_TEXT = {"binary": "binary", "lfs": "LFS pointer", "submodule": "submodule"}


def notes(change: Change) -> list[str]:
    paths = dict.fromkeys(path for file in change.files for path in file.paths)
    governing = [path for path in paths if governs_reviews(path)]
    unread = [
        f"{file.path} ({reason})"
        for file in change.files
        if (reason := _NOT_TEXT.get(file.content, file.left_out))
    ]
    said = []
    if governing:
        said.append(
            f"This change edits files that steer reviews or agents: {listed(governing)}. "
            "The base branch's versions governed this review."
        )
    if unread:
        said.append(f"Listed, but not read: {listed(unread, 30)}.")
    return said


async def check_configuration(history: GitRepository, change: Change, results: Results) -> None:
    """Once merged, a mistyped configuration would stop every review, so it is caught on its way in."""
    edited = next((file for file in change.files if file.path == config.FILE), None)
    if edited is None or edited.status == "deleted" or edited.content == "symlink":
        return
    try:
        config.parse(await history.git("cat-file", "blob", f"{change.head}:{config.FILE}"))
    except config.BadConfig as error:
        results.findings.append(
            Finding(
                id=finding_id(config.FILE, ""),
                severity="medium",
                title=f"{config.FILE} is not valid",
                detail=f"{error} Once this is merged, no review can run until the file is mended.",
                path=config.FILE,
                line=min(edited.added_lines, default=None),
                source="check",
                proof="reproduced",
                evidence=str(error),
            )
        )
