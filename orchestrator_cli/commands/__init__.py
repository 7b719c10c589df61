"""One module for each group of commands. They import the server only when they run it."""
