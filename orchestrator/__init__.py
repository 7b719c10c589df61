"""The services. Imports run down the layers that `pyproject.toml` lists."""
