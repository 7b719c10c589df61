"""Works out where the values in a call came from, for `context.untrustedArgs`."""
