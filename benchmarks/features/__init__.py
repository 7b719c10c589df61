"""How the cost of each feature grows with the size of its job."""
