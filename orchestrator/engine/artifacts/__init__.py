"""Files that users upload and that runs make."""
