"""From a file of any format to a label for each pixel."""
