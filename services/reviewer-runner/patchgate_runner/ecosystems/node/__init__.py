"""Node: packages and their managers, and the test runners that their scripts start."""
