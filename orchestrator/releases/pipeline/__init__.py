"""The release pipeline, which checks a new agent version, promotes it and can roll it back."""
