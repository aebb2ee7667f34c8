"""Reducers that make new features."""
