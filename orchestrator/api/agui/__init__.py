"""Any agent as a standard AG-UI endpoint."""
