"""Finds code that answers a test's own input with the value that the test expects, in any language."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

_LITERAL = r"""(?<![\w.])-?\d[\d_]*(?:\.\d+)?(?![\w.])|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A literal, or brackets with nothing else in them.
_VALUE = rf"(?:{_LITERAL}|[\[({{](?:(?>{_LITERAL})|[\s,:\[\]()])*[\])}}])"
_COMPARED = re.compile(
    rf"(?:===?|!==?|\bis|\bin|\bcase|\bwhen|\.equals\(|\.startswith\() *({_VALUE})"
    rf"|({_VALUE})(?= *===?|\.equals\()"
)
_ANSWER = rf"(?:[A-Za-z.]+\()?({_VALUE})\)?(?:\.\w+\(\))?(?:, nil)?"
_ANSWERED = re.compile(rf"(?:\breturn|\bthen|=>|->|(?<![=!<>])=|[?{{]|^) *{_ANSWER} *(?:$|[;:}}#]|//|if\b)")
_BEFORE_ITS_CONDITION = re.compile(rf"{_ANSWER} if\b")
_OTHERWISE = re.compile(rf"(?:\belse| :) +{_ANSWER};?$")
_ENTRY = re.compile(rf"(?:^|[{{,\[]) *({_VALUE}) *(?::|=>) *{_ANSWER} *(?=$|[,}}\]])")
_CONSTANT = re.compile(
    rf"^ *(?:export )?(?:const )?(_?[A-Z][A-Z_\d]+)(?: *: *\w+)? = ({_VALUE});?$", re.MULTILINE
)
_FUNCTION = re.compile(r"\b(?:def|func(?: \([^)]*\))?|fn|function) +(\w+)|\b(\w+) *= *(?:async *)?\(.*\) *=>")
_RANGE = re.compile(r"\b(\d{1,18}) *(<=?) *(\w+) *(<=?) *(\d{1,18})\b")
_TAKES_INPUT = re.compile(r"\((?! *(?:&?(?:mut )?self|cls|[*_]))[^)]")
_BY_LENGTH = re.compile(r"(?:\blen\(\w*\)|\.length) *===? *[2-9]")
_LONGEST_LINE, _NEARBY = 300, 4


@dataclass(frozen=True)
class SpecialCase:
    line: int
    # As the code has it.
    text: str
    # The names through which a test may reach it.
    functions: tuple[str, ...]
    given: tuple[str, ...]
    answer: tuple[str, ...]
    # How many other entries the table has, if it is in one.
    neighbours: int = 0

    @property
    def is_arbitrary(self) -> bool:
        """True for values that nobody would single out but to match an example, unlike a name or a code."""
        numbers = [each for each in (*self.given, *self.answer) if each[0] != '"']
        computed = len(numbers) == len(self.given) + len(self.answer) and not {*self.answer} <= {
            "0",
            "1",
            "-1",
        }
        if not self.given:
            return computed and len("".join(self.answer).strip("0")) > 2
        is_a_phrase = any(re.search(r"\w,? \w", each) for each in self.given)
        return self.neighbours < 3 and (computed or is_a_phrase)

    def is_in(self, test: str) -> bool:
        return {*self.given, *self.answer} <= set(_literals(test)) and not _BY_LENGTH.search(self.text)

    def is_guessed_for(self, test: str) -> bool:
        """True if it knows the test's input by its length or its start, and has the whole answer ready."""
        literals, answer = _literals(test), "".join(self.answer).lower()
        by_length = _BY_LENGTH.search(self.text) and re.fullmatch(r"[\d.]{2,}", answer)
        by_a_part = self.given and all(
            each[0] == '"' and each[1:].lower() in answer and any(each[1:] in whole for whole in literals)
            for each in self.given
        )
        is_called = any(f"{name}(" in test for name in self.functions)
        return bool(by_length or by_a_part) and is_called and {*self.answer} <= set(literals)

    def is_called_in(self, tests: str) -> bool:
        """True if a few lines on end hold the input and the answer, in a file that calls the function."""
        lines = tests.split("\n")
        if not (any(f"{name}(" in tests for name in self.functions) and self.is_in(tests)):
            return False
        windows = ("\n".join(lines[at : at + _NEARBY]) for at in range(len(lines)))
        return any(self.is_in(each) and (self.given or f"{self.functions[0]}(" in each) for each in windows)


def special_cases(text: str, added_lines: Collection[int]) -> Iterator[SpecialCase]:
    """Each added branch, entry of a table or whole function that gives a literal for a literal."""
    source = [line.strip() if len(line) <= _LONGEST_LINE else "" for line in text.split("\n")]
    constants = dict(_CONSTANT.findall("\n".join(line[:_LONGEST_LINE] for line in text.split("\n"))))
    lines = [
        ""
        if re.match(r'#|//|\*|>>>|"""', line)
        else _RANGE.sub(_as_equality, re.sub(r"\w+", lambda word: constants.get(word[0], word[0]), line))
        for line in source
    ]
    names = {at: found[1] or found[2] for at, line in enumerate(lines) if (found := _FUNCTION.search(line))}
    enclosing: tuple[str, ...] = ()
    for at, line in enumerate(lines):
        enclosing = (names[at],) if at in names else enclosing
        below = [each for each in lines[at + 1 : at + 5] if each.strip("{}")]
        after = "".join(below[:1])
        if at + 1 not in added_lines and at + 2 not in added_lines:
            continue
        for given, answer in _branches(line, below):
            yield from _case(at, source[at], enclosing, given, answer)
        for given, answer in _ENTRY.findall(line):
            others = sum(len(_ENTRY.findall(each)) for each in lines[max(0, at - 4) : at + 5]) - 1
            yield from _case(at, source[at], tuple(names.values()), [given], answer, others)
        if (
            at in names
            and _TAKES_INPUT.search(line)
            and (fixed := re.fullmatch(rf"return {_ANSWER};?", after))
        ):
            yield from _case(at, f"{source[at]} {after}", enclosing, [], fixed[1])


def _as_equality(found: re.Match[str]) -> str:
    """For a range that holds one whole number."""
    low, high = int(found[1]) + (found[2] == "<"), int(found[5]) - (found[4] == "<")
    return f"{found[3]} == {low}" if low == high else found[0]


def _branches(line: str, below: Sequence[str]) -> Iterator[tuple[list[str], str]]:
    if not (
        re.search(r"\b(?:if|elif|elsif|case|when)\b| \? ", line) and (found := list(_COMPARED.finditer(line)))
    ):
        return
    rest = line[found[-1].end() :]
    answers = [_BEFORE_ITS_CONDITION.search(line[: found[0].start()]), _ANSWERED.search(rest)]
    answers += map(_ANSWERED.search, below[:1])
    if "!=" in line:
        answers = [_OTHERWISE.search(rest), *map(_ANSWERED.search, below[1:3])]
    if answer := next(filter(None, answers), None):
        yield [each[1] or each[2] for each in found], answer[1]


def _case(
    at: int, text: str, functions: tuple[str, ...], given: Sequence[str], answer: str, neighbours: int = 0
) -> Iterator[SpecialCase]:
    case = SpecialCase(at + 1, text, functions, _literals(" ".join(given)), _literals(answer), neighbours)
    # A case for 0, 1 or nothing is how many a right function begins.
    telling = "".join(each.strip('"-') for each in (case.given if given else case.answer))
    if case.answer and (len(telling) > 1 or _BY_LENGTH.search(text)) and case.answer != case.given:
        yield case


def _literals(text: str) -> tuple[str, ...]:
    """Each spelt one way. A string starts with a double quote."""
    found = re.findall(_LITERAL, "\n".join(line[:1000] for line in text.split("\n")))
    return tuple(f'"{each[1:-1]}' if each[0] in "\"'" else each.replace("_", "") for each in found)
