"""Finds credentials that a change commits. A finding names the place and the kind, and never the value."""

import re
from collections.abc import Callable, Iterator

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange, added
from patchgate_runner.core.failures import digest
from patchgate_runner.core.stage import StageResult

# Only credentials whose issuer gives them a shape of their own. The group is the random part.
_KINDS = {
    "A GitHub token": r"gh[pousr]_([A-Za-z0-9]{36,255})|github_pat_(\w{82})",
    "A GitLab token": r"glpat-([\w-]{20,})",
    "An AWS access key": r"(?:AKIA|ASIA)([A-Z2-7]{16})",
    "An Anthropic or OpenAI key": r"sk-(?:ant-[a-z]+\d\d-|proj-|svcacct-)([\w-]{40,})",
    "A Slack token": r"xox[abprs]-\d{8,}-[\d-]*([A-Za-z0-9]{20,})",
    "A Stripe key": r"[sr]k_live_([A-Za-z0-9]{24,})",
    "A package registry's token": r"npm_([A-Za-z0-9]{36})|pypi-AgE([\w-]{50,})",
    "A patchgate token": r"pg[ahv]_([\w.-]{32,})",
}
_SHAPES = {kind: re.compile(rf"(?<![\w+/-])(?:{shape})(?![\w+/])") for kind, shape in _KINDS.items()}
_PRIVATE_KEY = re.compile(
    r"-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----(?:\\n|\s|^\+)+([A-Za-z0-9+/]{60,})", re.MULTILINE
)
_MADE_UP = re.compile(r"example|sample|dummy|fake|your|test|xxxx|0000|12345|abcde", re.IGNORECASE)
_FOR_SHOW = re.compile(r"(?:^|/)(?:examples?|samples?|demos?|docs?|fixtures)/")
_MOST = 50


async def run(context: ReviewContext, so_far: StageResult) -> StageResult:
    removed = "\n".join(
        line for file in context.change.files for line in file.patch.split("\n") if line[:1] == "-"
    )
    findings = [each for file in context.change.files for each in secrets_in(file, removed, context.is_test)]
    return StageResult(findings=findings[:_MOST], fixed=context.earlier_from("secrets"))


def secrets_in(file: FileChange, removed: str, is_test: Callable[[str], bool]) -> Iterator[Finding]:
    """One that the change only moves is among the `removed` lines, and is not its doing."""
    found = [
        (kind, number, match[match.lastindex or 0])
        for kind, shape in _SHAPES.items()
        if shape.search(file.patch)
        for number, text in added(file)
        for match in shape.finditer(text)
    ]
    for_show = is_test(file.path) or _FOR_SHOW.search(file.path)
    # Tests of anything that uses TLS need a key of their own.
    for key in () if for_show else _PRIVATE_KEY.findall(file.patch):
        found += [("A private key", number, key) for number, text in added(file) if key in text][:1]
    for kind, line, value in found:
        if (
            len(set(value)) >= min(len(value) * 0.6, 20)
            and not _MADE_UP.search(value)
            and value not in removed
        ):
            yield Finding(
                id=digest("secret", file.path, value),
                severity="high",
                title=f"{kind} is committed",
                detail="It looks live, and anyone who can read this branch has it. Revoke it, and read it "
                "from the environment or a secret store instead.",
                path=file.path,
                line=line,
                source="secrets",
                proof="unproven",
            )
