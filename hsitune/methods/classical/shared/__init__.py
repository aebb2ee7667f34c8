"""What several classifiers have in common."""
