"""Tells people and other systems about surfaces and runs, by following the sealed audit chain."""
