"""Shaders, whose linear expressions the host works out."""
