"""Readers for what checks report, one module for each format. They do no I/O."""

MAX_REPORT_BYTES = 32 * 2**20


class Unreadable(Exception):
    """A report that cannot be read. The text follows "The report"."""
