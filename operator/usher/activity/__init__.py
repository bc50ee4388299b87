"""Who handed what to whom, as a graph."""
