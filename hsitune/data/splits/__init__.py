"""Training, validation and test pixels, by each protocol."""
