"""What agents remember: a window on each session, and entries that outlast it."""
