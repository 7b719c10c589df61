"""Surfaces. Each is one request for input, such as an approval or an agent's question."""
