"""What Temporal must be told commits with the change, and is delivered until it arrives."""
