"""One module for each group of commands. A command imports the server only if it runs it."""
