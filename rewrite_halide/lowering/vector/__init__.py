"""Loops as lanes."""
