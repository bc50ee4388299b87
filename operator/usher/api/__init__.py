"""The kinds that users write, and the names that they depend on."""
