"""The lines that a run prints for Usher. They only inform, and launch nothing."""
