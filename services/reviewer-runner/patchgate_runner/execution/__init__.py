"""Runs commands at a commit, in clean workspaces that have the repository's setup."""
