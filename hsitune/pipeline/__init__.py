"""Reduce, filter, classify: fitting, prediction and storage."""
