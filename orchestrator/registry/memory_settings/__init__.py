"""How memory works for a tenant and its agents."""
