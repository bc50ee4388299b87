"""One attempt: its Job and its outcome."""
