"""The command line and the agent host."""
