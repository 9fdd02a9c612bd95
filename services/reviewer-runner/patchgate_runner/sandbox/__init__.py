"""Where code from a pull request runs."""
