"""The one way that a review ends without a verdict."""


class ReviewFailed(Exception):
    """There is no verdict. The text says why, and what to do."""
