"""The only place that builds services. `system.py` puts the parts together."""
