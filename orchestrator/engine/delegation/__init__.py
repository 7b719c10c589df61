"""One agent hands a task to another, and never gains rights by it."""
