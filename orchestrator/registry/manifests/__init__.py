"""The manifest format, for agents that are defined only by a YAML file."""
