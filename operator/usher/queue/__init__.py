"""Whose run starts next, and why the others wait."""
