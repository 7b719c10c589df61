"""The format of agents that are only a YAML file. `flows` runs them."""
