"""Reducers, filters and classifiers: one file each, found by the registry."""
