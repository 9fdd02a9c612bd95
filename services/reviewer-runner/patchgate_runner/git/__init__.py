"""Reads commits and diffs."""
