"""Serves any agent as a standard AG-UI endpoint."""
