"""Recurring work that knows when it is late."""
