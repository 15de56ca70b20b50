"""Rule files read without an e-graph, for work that has no choice in it."""
