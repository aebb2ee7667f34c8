"""Reducers that keep some of the bands."""
