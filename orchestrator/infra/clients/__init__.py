"""Everything that opens a connection to somewhere else."""
