"""Notices a server that drops part of a prompt without saying so, by the tokens that it reports."""

import re
from dataclasses import dataclass

# Tokenizers split text into words, numbers and punctuation first, and no token spans two of those.
_PIECE = re.compile(r"[^\r\n\w]?[^\W\d]+|\d+|[^\s\w]+")
_MARGIN = 0.7
# No context is this small, so a lower count is a placeholder.
_LEAST_REAL_COUNT = 256
# For a chat template's markers around a turn.
_FRAMING = 500


def fewest_tokens(text: str) -> int:
    """A count that any tokenizer exceeds, however well the text compresses."""
    return int(min(_PIECE.subn("", text)[1], len(text) / 4) * _MARGIN)


@dataclass
class PromptMeter:
    """Follows one conversation."""

    _fewest: int = 0
    _written: int = 0

    def was_cut(self, added: str, read: int, written: int) -> bool:
        """`added` is the text that this request has and the last had not. `read` includes cached tokens."""
        fewest, most = fewest_tokens(added), len(added.encode()) // 2 + self._written + _FRAMING
        self._fewest += fewest
        self._written = written
        # Some servers count only what was not in their cache, and do not say how much was.
        counts_only_the_new = fewest <= read <= most
        return _LEAST_REAL_COUNT <= read < self._fewest and not counts_only_the_new
