"""What several selectors have in common."""
