"""Telling other systems of surfaces and finished runs, by following the sealed audit chain."""
