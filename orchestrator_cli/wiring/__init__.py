"""Builds all services. `system.py` assembles the parts."""
