"""Finds compilers' errors in what a build prints, and puts each as `file:line: error: message`."""

import re

Pattern = re.Pattern[str]

_FILE = r"(?P<file>[^\s:(]{1,300}\.(?:%s))"
_MOST = 20


def _line(*parts: str) -> Pattern:
    return re.compile(f"^{''.join(parts)}", re.MULTILINE)


# javac and kotlinc, by themselves and through Maven.
JVM = _line(
    r"(?:(?P<flag>\[ERROR\]|e:) )?(?:file://)?",
    _FILE % "java|kts?|scala|groovy",
    r":(?: ?[\[(])?(?P<line>\d+)(?:[,:] ?\d+)?[\])]?:? (?(flag)(?:error: )?|error: )(?P<message>.+)",
)
DOTNET = _line(r" *", _FILE % "cs|fs|vb", r"\((?P<line>\d+)[,\d]*\): error (?P<message>.+?) \[/.*proj\b.*\]$")
C = _line(
    _FILE % r"[ch](?:c|h|pp|xx|\+\+)?|cu|inl|ipp",
    r":(?P<line>\d+):(?:\d+:)? (?:(?:fatal )?error: |(?=undefined reference))(?P<message>.+)",
)
PHP = _line(
    r"(?:PHP )?(?:Parse|Fatal) error: +(?P<message>.+) in ", _FILE % "php", r"(?::| on line )(?P<line>\d+)"
)


def errors(output: str, pattern: Pattern) -> str:
    """Build tools repeat their errors in a summary, so each is given once."""
    found = (f"{each['file']}:{each['line']}: error: {each['message']}" for each in pattern.finditer(output))
    return "\n".join(list(dict.fromkeys(found))[:_MOST])
