"""The calls to GitHub."""
