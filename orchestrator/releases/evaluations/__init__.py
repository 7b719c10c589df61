"""Evaluates an agent version on a dataset in dry runs, which write nothing and ask nobody."""
