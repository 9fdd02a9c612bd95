"""Talks to models: prompts, tools, budgets and providers."""
