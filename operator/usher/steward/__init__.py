"""Frees the disks of nodes, and destroys no work."""
