"""Several images as the data of one study: finding them, pairing their files, and placing them on the ground."""
