"""Shaders, whose linear expressions the host works out."""

from .attributes import Attribute, build_shaders

__all__ = ["Attribute", "build_shaders"]
