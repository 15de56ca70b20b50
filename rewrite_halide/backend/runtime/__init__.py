"""Building emitted programs, and running them."""
