"""Buffers: their sizes, the checks on them, and the addresses in them."""
