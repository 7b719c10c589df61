"""A driver turns a run's stored state into its next segment. Each kind of agent has one."""
