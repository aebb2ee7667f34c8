"""`space: auto`: where it starts, and what it tries next."""
