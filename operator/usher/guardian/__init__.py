"""Finds runs that are stuck or share a fault."""
