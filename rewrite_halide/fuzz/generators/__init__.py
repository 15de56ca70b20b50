"""Random cases, drawn from a seed."""
