"""The HTTP API. Routes translate requests and leave every decision to the services."""
