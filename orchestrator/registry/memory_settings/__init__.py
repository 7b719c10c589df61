"""Memory settings for a tenant and its agents."""
