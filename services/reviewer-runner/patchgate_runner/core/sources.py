"""What the text of a change says about its tests. It reads any language by indentation and words."""

import builtins
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from posixpath import basename

from patchgate_runner.core import failures
from patchgate_runner.core.change import Change, FileChange
from patchgate_runner.core.results import CaseId

_DEFINITION = re.compile(
    r"\b(?:def|func(?: \([^)\n]{0,100}\))?|fn|function\*?|class|void) +(\w+)"
    r"|\b(?:const|let|var) +(\w+) *= *(?:async *)?(?:function|\(|\w+ *=>)"
    r"|(?<![\w$])(?:test|it)(?:\.(?:only|concurrent))?[( ]\s{0,40}(['\"`])(.{1,300}?)\3"
)
_WORD = re.compile(r"\w+")
_CALL = re.compile(r"\b([A-Za-z_]\w*) ?\(")
_USE = re.compile(r"\b([A-Za-z_]\w*)(?=\(|=[^=])|(?:\.|::|--)([A-Za-z_]\w*)")
_COMMENT = re.compile(r'(?s:""".*?""")|(?s:/\*.*?\*/)|(?:^|\s)(?:#(?!\[)|//).*', re.MULTILINE)
_EXACT = re.compile(
    r"==|!=|[Ee]qual|assert_eq|assertIs(?!Not|Instance)|\bis (?!not)|[Rr]aises|[Tt]hrow|toBe\(|rejects"
)
_FILLER = re.compile(r"assert|expect|to[A-Z]|test|Test|Error|Fatal|Fail")
_COMMON = {
    *keyword.kwlist,
    *(name for name in dir(builtins) if not name.endswith("Warning")),
    *("self", "this", "const", "let", "var", "func", "function", "new", "throw", "nil", "null", "true"),
    *("false", "it", "describe", "require", "raises", "equal", "strictEqual", "deepEqual", "Run", "ok"),
    *("deepStrictEqual", "throws", "fn", "Some", "Ok", "unwrap", "t", "subTest", "reduce", "length"),
}


class Version:
    """Some files as one commit has them."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self._bodies: dict[CaseId, str | None] = {}

    @cached_property
    def definitions(self) -> dict[str, list[tuple[str, int]]]:
        """The path and the offset of each, by name. A test's title counts as its name."""
        found = defaultdict(list)
        for path, text in self.texts.items():
            for match in _DEFINITION.finditer(text):
                found[match[1] or match[2] or match[4]].append((path, match.start()))
        return found

    def body(self, test: CaseId) -> str | None:
        """The test's source, without its name and comments. None if it is not in these files."""
        plain = re.sub(r" #\d+$", "", test.name)
        name = plain if plain in self.definitions else re.split(r"[\[/]", plain.rpartition("::")[2])[0]
        key = test._replace(name=name)
        if key not in self._bodies:
            self._bodies[key] = self._find(key)
        return self._bodies[key]

    def _find(self, test: CaseId) -> str | None:
        places = [place for place in self.definitions.get(test.name, ()) if test.file in ("", place[0])]
        if not places:
            return None
        suite = re.compile(rf"(?:class |['\"`]){re.escape(re.split(r'::| > ', test.suite)[-1])}\b")
        heading = suite.search(self.texts[places[0][0]]) if test.suite else None
        path, at = next((place for place in places if heading and place[1] > heading.start()), places[0])
        return _COMMENT.sub("", _block(self.texts[path], at)).replace(test.name, "", 1)

    def enclosing(self, path: str, line: int) -> str | None:
        """The name of the nearest definition at or above a line."""
        for text in reversed(self.texts.get(path, "").split("\n")[:line]):
            if match := _DEFINITION.search(text[:500]):
                return match[1] or match[2]
        return None


class Sources:
    def __init__(self, change: Change, old: Version, new: Version, is_test: Callable[[str], bool]) -> None:
        self.change, self.old, self.new, self.is_test = change, old, new, is_test
        self.changed_paths = {path for file in change.files for path in file.paths}
        self._code = [file for file in change.files if not is_test(file.path)]

    @cached_property
    def _removed_words(self) -> set[str]:
        """The words on the lines that the change takes out of the code, and the names of its files."""
        lines = (line for file in self._code for line in file.patch.split("\n") if line.startswith("-"))
        gone = (file.paths[0] for file in self._code if file.status in ("deleted", "renamed"))
        return set(_WORD.findall("\n".join([*lines, *gone]))) - _COMMON

    @cached_property
    def _vanished_words(self) -> set[str]:
        kept = (f"{basename(file.path)} {self.new.texts[file.path]}" for file in self._kept_code)
        return {word for word in self._removed_words - set(_WORD.findall("\n".join(kept))) if len(word) > 2}

    @property
    def _kept_code(self) -> list[FileChange]:
        return [file for file in self._code if file.path in self.new.texts]

    def subject_is_gone(self, test: CaseId, failure: str) -> bool:
        """True if an old test fails on the new code because the change removes what it tested."""
        error = failures.error_line(failure)
        # Before the colon stands only the kind of error.
        said = set(_WORD.findall(error.partition(": ")[2] or error))
        if failures.lacks_a_name(failure) and said & self._removed_words:
            return True
        if re.search(r"DID NOT WARN|Warning not triggered", error):
            return any("warn" in word.lower() or "deprecat" in word.lower() for word in self._removed_words)
        used = {name or member for name, member in _USE.findall(self.old.body(test) or "")}
        return not self._vanished_words.isdisjoint(used if failures.is_assertion(failure) else used | said)

    def declared_tests(self, version: Version) -> list[CaseId]:
        """The tests that the changed files define, for a check that names none itself."""
        return [
            CaseId(file=path, name=name)
            for name, places in version.definitions.items()
            for path, at in places
            if path in self.changed_paths and self.is_test(path)
            if re.match(r"it\b|test\b|(?!class)\w+ test", version.texts[path][at : at + 20], re.IGNORECASE)
        ]


def calls(body: str | None) -> set[str]:
    """The names that a test calls, without those of its framework and language."""
    return {name for name in _CALL.findall(body or "") if not _FILLER.match(name)} - _COMMON


def likeness(one: str, other: str) -> float:
    """From 0 to 1: the share of words that two tests have in common."""
    ours, theirs = Counter(_WORD.findall(one)), Counter(_WORD.findall(other))
    return 2 * (ours & theirs).total() / max(1, ours.total() + theirs.total())


def is_empty(body: str | None) -> bool:
    """True if a test returns at once, or names nothing but its framework."""
    if body is None:
        return False
    statements = re.split(r"\)[^\n:{]{0,60}[:{]", body, maxsplit=1)[-1]
    if re.match(r"\s*return\s*(?:;|\n|$)", statements):
        return True
    words = set(_WORD.findall(statements)) - _COMMON
    return all(word.isdecimal() or _FILLER.match(word) for word in words)


def is_weaker(old: str | None, new: str | None) -> bool:
    """True if a test makes fewer exact comparisons than it did, or now swallows its failure."""
    if old is None or new is None:
        return False
    guards = [len(re.findall(r"\b(?:try|if|return|suppress)\b", body)) for body in (old, new)]
    return len(_EXACT.findall(new)) < len(_EXACT.findall(old)) or guards[1] > guards[0]


def _block(text: str, at: int) -> str:
    """The line at an offset, and those after it that are indented further or close it."""
    start = text.rfind("\n", 0, at) + 1
    first, *rest = text[start : start + 20_000].split("\n")
    depth, lines = len(first) - len(first.lstrip()), [first]
    for line in rest:
        if line.strip() and len(line) - len(line.lstrip()) <= depth and line.lstrip()[0] not in ")]{":
            break
        lines.append(line)
    return "\n".join(lines).rstrip()
