"""How long to wait before trying again. Pure, so that decisions may use it too."""


def backoff_s(tries: int, first_s: float, longest_s: float) -> float:
    """The pause after that many failed tries: `first_s` after one, then doubling up to `longest_s`."""
    return min(first_s * 2.0 ** min(max(tries, 1) - 1, 30), longest_s)
