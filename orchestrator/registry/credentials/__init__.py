"""Write-only secrets that are used to call tools, agents and models."""
