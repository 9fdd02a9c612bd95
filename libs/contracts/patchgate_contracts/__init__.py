"""The messages that services exchange, and their subjects. No I/O."""
