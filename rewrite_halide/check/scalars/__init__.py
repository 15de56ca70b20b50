"""Rewrites that work lane by lane."""
