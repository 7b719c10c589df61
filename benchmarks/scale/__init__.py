"""How the cost of our own work changes with size."""
