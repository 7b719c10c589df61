"""What agents may do: grants, Cedar policies and approval policies."""
