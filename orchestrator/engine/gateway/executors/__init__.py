"""One executor for each kind of tool. `invoke_agent` is executed by `engine/delegation`."""
