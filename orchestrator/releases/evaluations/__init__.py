"""Running a version of an agent on a dataset, with nothing written and nobody asked."""
