"""An agent's HTTP server."""
