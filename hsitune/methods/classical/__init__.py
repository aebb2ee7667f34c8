"""Classifiers of single pixels."""
