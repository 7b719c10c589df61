"""The starter configuration for coding assistants."""
