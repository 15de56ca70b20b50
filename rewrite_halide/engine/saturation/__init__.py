"""Runs of analyses and rules, within limits."""
