"""Reads what a failure says, so that two can be compared and one can be explained."""

import hashlib
import re

from patchgate_runner.core.change import CHECKOUT
from patchgate_runner.core.wording import excerpt

_VARYING = re.compile(
    r"(?:/tmp|/var/tmp|/dev/shm)/[^\s'\"):,]*"
    r"|\b0x[0-9a-f]{6,}\b"
    r"|\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b"
    r"|\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*|\b\d\d:\d\d:\d\d[\d.,]*"
    r"|\b\d+(?:\.\d+)? ?(?:[nµum]?s|seconds?)\b|(?<=duration_ms):? [\d.]+"
    r"|(?<=\bline )\d+|(?<=[a-z]):\d+(?::\d+)?(?=[:)\s]|$)|(?<=' )\(\d+\)(?= panicked)",
    re.IGNORECASE | re.MULTILINE,
)
_EXCEPTION = re.compile(
    r"^(?:E +)?((?:[\w.]{0,200}(?:Error|Exception|Exit|Warning|Interrupt)|Failed)(?: \[\w+\])?(?::.*)?)$",
    re.MULTILINE,
)
_COMPLAINT = re.compile(
    r"^E +(\S.*)|panicked at .*\n(.+)|^ *\S+\.go:\d+(?::\d+)?: (.+)"
    r"|^(?=.*(?:error|assert|fail|panic|expect|not found))(.+)",
    re.IGNORECASE | re.MULTILINE,
)
_FRAME = re.compile(
    r'File "([^"\n]{1,300})", line (\d{1,9})'
    r"|^(\w[^:\n]{0,300}\.py):(\d{1,9}):"
    r"|(?<![^\s(\['\"])(?:file://)?([^\s:(\['\"]{1,300}\.[a-z]{1,5})"
    r"(?::|\((?=\d+(?:,\d+)?\): ))(\d{1,9})",
    re.MULTILINE,
)
_ELSEWHERE = re.compile(r"^(?:/|<|node:|\.\.)|site-packages/|node_modules/")
_ASSERTION = re.compile(r"assert|expect|DID NOT|\bwant\b", re.IGNORECASE)
_NO_MODULE = re.compile(
    r"No module named|[Cc]annot find (?:module|package)|fixture '.*' not found|can't find crate"
    r"|no required module|unlinked crate|undeclared crate"
)
_NO_NAME = re.compile(
    r"NameError|ReferenceError|(?<!'NoneType' object )has no attribute|cannot import name"
    r"|does not have the attribute|unexpected keyword argument|is not a (?:function|constructor)"
    r"|does not provide an export|\bundefined: |undefined \(type|unknown field|cannot find \w+ `"
    r"|no (?:method|field|variant|function)[^\n]{0,40} `|unresolved import|No such file or directory"
    r"|command not found|(?::|directory) not found|No such (?:option|command)|unrecognized arguments"
)


def steadied(text: str) -> str:
    """Without the addresses, temporary paths, times and line numbers that differ from run to run."""
    return _VARYING.sub("…", text)


def fail_alike(one: str, other: str) -> bool:
    return steadied(one).split() == steadied(other).split()


def digest(*parts: str, length: int = 12) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:length]


def error_line(text: str) -> str:
    """The one line that best says what went wrong."""
    text = "\n".join(line[:1000] for line in excerpt(text, 20_000).strip().split("\n"))
    if raised := _EXCEPTION.findall(text):
        line = raised[-1]
    else:
        # The kinds of complaint are tried in their order, not in the text's.
        found = min(_COMPLAINT.finditer(text), key=lambda match: match.lastindex or 0, default=None)
        line = found[found.lastindex or 0] if found else text.partition("\n")[0]
    return excerpt(" ".join(line.split()), 300)


def frames(text: str) -> list[tuple[str, int]]:
    """The places that a failure names. The innermost comes first, which Python prints last."""
    found = _FRAME.findall(excerpt(text, 20_000))
    named = [(path, int(line)) for groups in found for path, line in [filter(None, groups)]]
    return named[::-1] if named and named[0][0].endswith(".py") else named


def raised_in(text: str) -> str | None:
    """The repository's own file that is nearest to where it went wrong."""
    paths = (path.removeprefix(f"{CHECKOUT}/") for path, _ in frames(text))
    return next((path for path in paths if not _ELSEWHERE.search(path)), None)


def is_assertion(text: str) -> bool:
    return bool(_ASSERTION.search(error_line(text)))


def lacks_a_module(text: str) -> bool:
    return bool(_NO_MODULE.search(error_line(text)))


def lacks_a_name(text: str) -> bool:
    """True if the failure is for want of a module, a function, an option or a file."""
    return lacks_a_module(text) or bool(_NO_NAME.search(error_line(text)))
