"""Works out `context.files` and `context.commands`: what a call does in a workspace."""
