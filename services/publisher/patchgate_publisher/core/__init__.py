"""What the publisher decides without any I/O."""
