"""What a tenant registers: agents, tools, skills, manifests and credentials."""
