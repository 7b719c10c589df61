"""One module for each API, as its library takes seconds to load and most users need one."""
