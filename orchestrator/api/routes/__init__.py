"""The REST routes, with one module for each subject."""
