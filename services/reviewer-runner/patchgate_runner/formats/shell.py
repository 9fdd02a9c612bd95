"""Reads just enough of a shell script to know its commands, and where one failing leaves out the rest."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from patchgate_runner.core.checks import ShellStep

_TOKEN = re.compile(
    r"""<<-?[ ]*['"]?(?P<heredoc>\w+)['"]?|(?P<comment>(?<!\S)\#[^\n]*)|(?P<end>&&|\|\||;;?|\||\n)"""
    r"""|(?P<word>(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|\$\{[^}\n]*\}|[<>]&|[^\s'"\\;&|()<])+)|(?P<other>[()&<])""",
    re.DOTALL,
)
_NESTING = {
    "if": 1,
    "case": 1,
    "for": 1,
    "while": 1,
    "until": 1,
    "{": 1,
    "fi": -1,
    "esac": -1,
    "done": -1,
    "}": -1,
}
_KEYWORDS = re.compile(r"^(?:(?:if|then|elif|else|while|until|do|!|\{|\()(?:\s+|$))+")


@dataclass(frozen=True)
class _Command:
    text: str
    separator: str
    # The offset after it and its here-documents, and whether that is outside every block.
    end: int
    outermost: bool


def steps(script: str) -> list[ShellStep]:
    return [
        ShellStep(text, command.separator in ("&&", "\n"))
        for command in _commands(script)
        if (text := _KEYWORDS.sub("", command.text))
    ]


def words(command: str) -> list[str]:
    """Empty for a command whose quotes do not close."""
    try:
        return shlex.split(command)
    except ValueError:
        return []


def stopping_at_first_failure(script: str) -> str:
    """`set -e` lets a line such as `a && b` or `! a` fail unnoticed, so those are followed by a test."""
    if "\n" not in script.strip():
        return script
    parts, start, exempt = ["set -e\n"], 0, False
    for command in _commands(script):
        exempt |= command.outermost and (command.separator == "&&" or command.text.startswith("! "))
        if command.separator == "\n" and command.outermost:
            parts += [script[start : command.end], "\n(exit $?)\n" if exempt else ""]
            start, exempt = command.end, False
    return "".join([*parts, script[start:]])


def _commands(script: str) -> Iterator[_Command]:
    words: list[str] = []
    documents: list[str] = []
    at = depth = cases = 0
    while token := _TOKEN.search(script, at):
        at, text = token.end(), token[0]
        if token["heredoc"]:
            documents.append(token["heredoc"])
        elif token["end"]:
            while text == "\n" and documents:
                closing = re.compile(rf"^\t*{documents.pop(0)}$\n?", re.MULTILINE).search(script, at)
                at = closing.end() if closing else len(script)
            if words:
                yield _Command(" ".join(words), text, at, depth == 0)
            words = []
        elif not token["comment"] and text != "\\\n":
            if not _KEYWORDS.sub("", " ".join(words[-3:])) or words[-1] == ")":
                depth += _NESTING.get(text, 0)
                cases += {"case": 1, "esac": -1}.get(text, 0)
            # The patterns of a `case` close brackets that were never opened.
            depth += 0 if cases else {"(": 1, ")": -1}.get(text, 0)
            words.append(text)
    if words:
        yield _Command(" ".join(words), "", len(script), depth == 0)
