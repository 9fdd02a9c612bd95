"""Tells a package index that is down from a setup that is wrong."""

import re
from collections.abc import Sequence

_BUSY = r"(?:50[0234]|52\d|429)"
# As uv, pip, npm, yarn, cargo, go, Maven, curl and Python's own client put it.
_ANSWERED_BUSY = re.compile(
    rf"\b{_BUSY}:? (?:Internal Server Error|Bad Gateway|Service (?:Temporarily )?Unavailable"
    r"|Gateway Time-?out|Too Many Requests|(?:Server|Client) Error)"
    rf"|(?:HTTP error|code E|too many|returned error:|status code:|\), got) ?{_BUSY}\b"
    r"|Read timed out|operation timed out|ETIMEDOUT|ECONNRESET|Timeout was reached",
    re.IGNORECASE,
)
_UNREACHED = re.compile(r"tunnel|proxy|Bad Gateway|\b502\b", re.IGNORECASE)
_RETRIED = re.compile(r"\s*(?:npm )?warn", re.IGNORECASE)
# Earlier lines may be about a try that then worked.
_LAST_LINES = 12


def cause_of_outage(output: str, proxy_problems: Sequence[str]) -> str | None:
    """From a failed command's output. A host that is mistyped or not allowed is no outage."""
    lines = [line for line in output.splitlines() if line.strip()][-_LAST_LINES:]
    if proxy_problems:
        silent = all(problem.endswith("does not answer.") for problem in proxy_problems)
        return proxy_problems[0] if silent and any(map(_UNREACHED.search, lines)) else None
    found = (line for line in reversed(lines) if _ANSWERED_BUSY.search(line) and not _RETRIED.match(line))
    return next(found, "").strip()[:500] or None
