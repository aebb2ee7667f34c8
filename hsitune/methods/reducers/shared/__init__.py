"""What several reducers have in common."""
