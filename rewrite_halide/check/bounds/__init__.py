"""`bounds` lines."""
