"""The one way to a tool: decide, admit, execute. Every entrance ends here."""
