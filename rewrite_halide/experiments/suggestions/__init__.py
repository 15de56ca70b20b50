"""Rules to propose for conditions that stay unknown."""
