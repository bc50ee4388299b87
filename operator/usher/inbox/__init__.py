"""Filing and expiring the requests that reach a seat."""
