"""Proves a law at every extent."""
