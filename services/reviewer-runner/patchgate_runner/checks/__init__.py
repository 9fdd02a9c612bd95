"""Runs a repository's checks, and tells what a change broke from what was broken already."""
