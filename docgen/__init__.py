"""Writes the reference pages that follow from the code. `make reference` runs it."""
