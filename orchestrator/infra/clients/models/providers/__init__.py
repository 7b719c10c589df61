"""One module for each API, because each library is slow to load and most users need only one."""
