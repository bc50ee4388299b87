"""The cluster: one client, a compact cache, and the plumbing of a process."""
