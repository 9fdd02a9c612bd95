"""Finds credentials that a change commits. A finding names the place and the kind, and never the value."""

import re
from collections.abc import Callable, Iterator

from patchgate_contracts.report import Finding
from patchgate_runner.context import ReviewContext
from patchgate_runner.core.change import FileChange, added
from patchgate_runner.core.contents import is_for_show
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
    "An OpenAI key": r"sk-([A-Za-z0-9]{20}T3BlbkFJ[A-Za-z0-9]{20}|[A-Za-z0-9]{48})",
    "An OpenRouter key": r"sk-or-v1-([0-9a-f]{64})",
    "An AWS secret key": r"(?i:(?:aws_?)?secret_?access_?key|aws_secret(?:_key)?)\W{1,6}([A-Za-z0-9+/]{40})",
    "An Azure storage key": r"AccountKey=(?!Eby8vdM02x)([A-Za-z0-9+/]{86})==",
    "A Google client secret": r"GOCSPX-([\w-]{28})",
    "A Hugging Face token": r"hf_([A-Za-z]{34})",
    "A SendGrid key": r"SG\.([\w-]{22}\.[\w-]{43})",
    "A DigitalOcean token": r"do[por]_v1_([0-9a-f]{64})",
    "A Slack webhook": r"https://hooks\.slack\.com/services/T\w+/B\w+/([A-Za-z0-9]{24})",
    "A patchgate token": r"pg[ahvp]_([\w.-]{32,})",
}
_SHAPES = {kind: re.compile(rf"(?<![\w+/-])(?:{shape})(?![\w+/])") for kind, shape in _KINDS.items()}
_PRIVATE_KEY = re.compile(
    r"-----BEGIN (?:[A-Z]+ )?PRIVATE KEY-----(?:\\n|\s|^\+)+([A-Za-z0-9+/]{60,})", re.MULTILINE
)
_MADE_UP = re.compile(r"example|sample|dummy|fake|your|test|xxxx|0000|12345|abcde", re.IGNORECASE)
# Known only by where they stand, so they may be public or for show, and do not block.
_LIKELY = {
    "A password in an address": re.compile(
        r"://[\w.-]{1,60}:([^/\s@${}<>%]{12,100})@(?![\w.-]*(?:localhost|example|127\.0))[\w-]+\.[\w.-]+"
    ),
    "A bearer token": re.compile(r"\bBearer ([\w.+/=-]{24,2000})"),
    "A Google API key": re.compile(r"\bAIza([\w-]{35})"),
    "A password or key": re.compile(
        r"""(?i:secret|passw(?:or)?d|token|(?:api|secret|access|private)[_-]?key)["']?"""
        r"""(?:(?: *: *str)? *:?[=:] *|(?<=["']), *(?=["']))"""
        r"""["']?([A-Za-z0-9+/_=!@#%^&*-]{20,200})(?:["']|$)"""
    ),
}
_MOST = 50


async def run(context: ReviewContext) -> StageResult:
    removed = "\n".join(
        line for file in context.change.files for line in file.patch.split("\n") if line[:1] == "-"
    )
    findings = [each for file in context.change.files for each in secrets_in(file, removed, context.is_test)]
    return StageResult(findings=findings[:_MOST], fixed=context.earlier_from("secrets"))


def secrets_in(file: FileChange, removed: str, is_test: Callable[[str], bool]) -> Iterator[Finding]:
    """One that the change only moves is among the `removed` lines, and is not its doing."""
    gained = "\n".join(text for _, text in added(file))
    found = [
        (kind, number, match[match.lastindex or 0])
        for kind, shape in _SHAPES.items()
        if shape.search(gained)
        for number, text in added(file)
        for match in shape.finditer(text)
    ]
    for_show = is_test(file.path) or is_for_show(file.path)
    # Tests of anything that uses TLS need a key of their own.
    for key in () if for_show else _PRIVATE_KEY.findall(file.patch):
        found += [("A private key", number, key) for number, text in added(file) if key in text][:1]
    certain = {number for _, number, _ in found}
    for number, text in (
        () if for_show or file.left_out or file.path.endswith((".md", ".rst")) else added(file)
    ):
        matches = [(kind, match[1]) for kind, sign in _LIKELY.items() if (match := sign.search(text[:1000]))]
        found += [
            (kind, number, value) for kind, value in matches if number not in certain and _is_random(value)
        ]
    for kind, line, value in found:
        is_hex = re.fullmatch("[0-9a-f]{32,}", value)
        is_varied = len(set(value)) >= (12 if is_hex else min(len(value) * 0.6, 20))
        if is_varied and not _MADE_UP.search(value) and value not in removed:
            yield Finding(
                id=digest("secret", file.path, value),
                severity="medium" if kind in _LIKELY else "high",
                title=f"{kind} is committed",
                detail="It looks live, and anyone who can read this branch has it. Revoke it, and read it "
                "from the environment or a secret store instead.",
                path=file.path,
                line=line,
                source="secrets",
                proof="unproven",
            )


def _is_random(value: str) -> bool:
    """Words, even with a number among them, seldom switch between letters and digits."""
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= 3
