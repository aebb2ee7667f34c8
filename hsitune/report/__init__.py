"""What a search found, as records, tables, plots and a page."""
