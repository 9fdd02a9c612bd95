"""Python: pytest, unittest and Django, in environments that uv builds."""
