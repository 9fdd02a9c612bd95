"""Other texts like a given one, which may have a syntax of its own."""

import re
import string
from collections.abc import Iterator, Sequence
from random import Random

_TOKEN = re.compile(r"\d+(?:\.\d+)?(?![.\d])|\d+|[^\W\d]+|\S")
_MOST_TOKENS, _MOST_OF_A_KIND, _LONGEST = 12, 24, 2000


def like(value: str, words: Sequence[str], numbers: Sequence[int], samples: Sequence[str]) -> list[list[str]]:
    """In groups, which should take turns. `samples` are what other tests pass."""
    if len(value) > _LONGEST:
        return [list(_as_typed(value))]
    chance, tokens = Random(ascii(value)), list(_TOKEN.finditer(value))
    gaps = sorted({0, len(value), *(edge for token in tokens for edge in token.span())})

    def some(texts: Iterator[str]) -> list[str]:
        every = list(texts)
        return chance.sample(every, min(len(every), _MOST_OF_A_KIND))

    def inserted(pieces: Sequence[str]) -> Iterator[str]:
        for piece in pieces:
            for at in (0, len(value), *chance.choices(gaps, k=2)):
                yield value[:at] + piece + value[at:]

    replaced = (
        value[: token.start()] + text + value[token.end() :]
        for token in chance.sample(tokens, min(len(tokens), _MOST_TOKENS))
        for text in _for_a_token(token[0], words, numbers)
    )
    spans = [sorted(chance.choices(gaps, k=2)) for _ in range(_MOST_TOKENS)]
    others = chance.sample(samples, min(len(samples), _MOST_TOKENS))
    return [
        list(_as_typed(value)),
        some(replaced),
        some(iter([*words, *inserted(words)])),
        some(value[:start] + value[end:] for start, end in spans),
        some(inserted(string.punctuation + " \t\n")),
        some(inserted([piece for other in others for piece in (other, _part_of(other, chance))])),
    ]


def another(value: str, words: Sequence[str], numbers: Sequence[int], chance: Random) -> str:
    """With one token changed, often to another of its own, or with a word or a sign put in."""
    tokens = list(_TOKEN.finditer(value[:_LONGEST]))
    if not tokens:
        return value + chance.choice([*words, *string.punctuation])
    token, kind = chance.choice(tokens), chance.random()
    if kind < 0.5:
        text = chance.choice(list(_for_a_token(token[0], words, numbers)))
    elif kind < 0.7:
        text = chance.choice([each[0] for each in tokens if each[0].isalnum() == token[0].isalnum()])
    else:
        text = token[0] + chance.choice(words if words and kind < 0.85 else string.punctuation)
    return value[: token.start()] + text + value[token.end() :]


def _as_typed(value: str) -> Iterator[str]:
    half = len(value) // 2
    yield from ("", value[:1], value[:-1], value[1:], value.upper(), value.lower(), value.title())
    yield from (f" {value}", f"{value} ", f"{value}\n", value.replace("\n", "\r\n"), value.replace(" ", "  "))
    yield from (f"{value[:half]}{each}{value[half:]}" for each in ("é", "日本", " ", "\n"))
    yield value * 2


def _for_a_token(token: str, words: Sequence[str], numbers: Sequence[int]) -> Iterator[str]:
    """For one word, number or sign."""
    yield from ("", token * 2)
    whole, point, _ = token.partition(".")
    if whole.isdecimal() and len(token) < 20:
        number = int(whole)
        near = (0, 1, number + 1, abs(number - 1), number * 10, *numbers)
        yield from (str(each).zfill(len(whole) if whole[0] == "0" else 0) for each in near)
        yield f"{token}0" if point else f"{token}.0"
    else:
        yield token.swapcase()
        yield from (word for word in words[:6] if word.isalpha() == token.isalpha())


def _part_of(text: str, chance: Random) -> str:
    tokens = list(_TOKEN.finditer(text))
    first = chance.randrange(len(tokens) or 1)
    run = tokens[first : first + chance.randint(1, 4)]
    return text[run[0].start() : run[-1].end()] if run else text
