"""Find buildings, and their classes, pixel by pixel."""
