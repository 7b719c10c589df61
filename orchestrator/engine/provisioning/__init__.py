"""Imports manifests, and registers and checks the tools and grants that they need."""
