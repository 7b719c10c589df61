"""Rate limits, run capacity and circuit breakers, shared by all processes."""
