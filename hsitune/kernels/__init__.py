"""Hot loops, each beside its plain reference."""
