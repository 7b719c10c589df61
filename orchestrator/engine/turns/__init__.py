"""A turn is a series of segments. A driver gets each one; it commits whole or not at all."""
