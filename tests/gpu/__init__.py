"""Tests for a bare GPU machine: `python -m benchmarks.gpu` runs them with nothing but unittest."""
