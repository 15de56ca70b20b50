"""Whether the iterations of an update can run together."""
