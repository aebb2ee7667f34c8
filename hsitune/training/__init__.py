"""The one training loop, and the metrics."""
