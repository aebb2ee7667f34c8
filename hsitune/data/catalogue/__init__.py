"""Public scenes, by name."""
