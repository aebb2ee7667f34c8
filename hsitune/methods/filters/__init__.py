"""Spatial filters of bounded reach."""
