"""Hot loops, each tested against its plain reference."""
