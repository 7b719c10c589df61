"""Reads SQL without knowing which database will run it."""
