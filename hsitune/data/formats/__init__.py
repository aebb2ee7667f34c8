"""One file for each family of formats. `readers.py` and `labels.py` choose among them."""
