"""Where to label next, which labels to doubt, and samples to check a map with."""
